// Four goroutines compute for 0.2 s each. With "shared" they take turns at one mutex. With "forgotten"
// they stand at it while the main goroutine does the work, and nothing waits for them.
package main

import (
	"os"
	"sync"
	"time"
)

//go:noinline
func crunch(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
	}
}

func update(mutex *sync.Mutex, workers *sync.WaitGroup) {
	for round := 0; round < 40; round++ {
		mutex.Lock() // MARK lock
		crunch(5 * time.Millisecond)
		mutex.Unlock()
	}
	workers.Done()
}

func main() {
	var mutexes [4]sync.Mutex
	var workers sync.WaitGroup
	if os.Args[1] == "forgotten" {
		mutexes[0].Lock()
	}
	for i := range mutexes {
		mutex := &mutexes[0]
		if os.Args[1] == "apart" {
			mutex = &mutexes[i]
		}
		workers.Add(1)
		go update(mutex, &workers)
	}
	if os.Args[1] == "forgotten" {
		crunch(800 * time.Millisecond)
	} else {
		workers.Wait()
	}
}
