// Two workers take six jobs from a channel, and each job sleeps for 0.2 s.
package main

import (
	"sync"
	"time"
)

func download() { time.Sleep(200 * time.Millisecond) }

func main() {
	jobs := make(chan int, 6)
	for job := 0; job < cap(jobs); job++ {
		jobs <- job
	}
	close(jobs)
	var workers sync.WaitGroup
	for i := 0; i < 2; i++ {
		workers.Add(1)
		go func() {
			for range jobs {
				download()
			}
			workers.Done()
		}()
	}
	workers.Wait()
}
