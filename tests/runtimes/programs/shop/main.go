// Computes in rankOffers, with score inlined, and then waits as the arguments say.
package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func score(seed int) int {
	return (seed*31 + 7) % 1000003 * 17 % 999983 // MARK score
}

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func rankOffers(busy time.Duration) (total int) {
	for used() < busy {
		for i := 0; i < 200000; i++ {
			total = score(total) // MARK rank
		}
	}
	return total
}

func wait(kind string, idle time.Duration) {
	switch kind {
	case "child":
		exec.Command("sleep", fmt.Sprint(idle.Seconds())).Run()
	case "network":
		server, _ := net.Listen("tcp", "127.0.0.1:0")
		peer, _ := net.Dial("tcp", server.Addr().String())
		peer.SetDeadline(time.Now().Add(idle))
		peer.Read(make([]byte, 1))
		server.Close()
	default:
		time.Sleep(idle)
	}
}

func fetchPrices(kind string, idle time.Duration, done chan bool) {
	fmt.Println("waiting")
	wait(kind, idle) // MARK fetch
	done <- true
}

func heartbeat() {
	for {
		time.Sleep(50 * time.Millisecond)
	}
}

func main() {
	if len(os.Args) > 4 {
		go heartbeat()
	}
	words := append(os.Args, "0", "timer")
	busy, _ := strconv.Atoi(words[1])
	idle, _ := strconv.Atoi(words[2])
	done := make(chan bool)
	rankOffers(time.Duration(busy) * time.Millisecond) // MARK main
	go fetchPrices(words[3], time.Duration(idle)*time.Millisecond, done)
	<-done
	os.Exit(7)
}
