// Writes a CPU profile and a heap profile of itself.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sort"
	"time"
)

var kept [][]int

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func scramble(i int) int { return i * 7919 % 10007 }

func sorted() []int {
	numbers := make([]int, 50000)
	for i := range numbers {
		numbers[i] = scramble(i)
	}
	sort.Slice(numbers, func(a, b int) bool { return numbers[a] < numbers[b] })
	return numbers
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	for start := time.Now(); time.Since(start) < 700*time.Millisecond; {
		kept = append(kept, sorted()[:fib(28)%9])
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.Lookup("allocs").WriteTo(heap, 0)
}
