// Runs `sleep 0.6`, while a ticker keeps waking the scheduler's threads.
package main

import (
	"os/exec"
	"time"
)

func main() {
	go func() {
		for range time.Tick(20 * time.Millisecond) {
		}
	}()
	time.Sleep(100 * time.Millisecond)
	exec.Command("sleep", "0.6").Run()
}
