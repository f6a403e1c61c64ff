package main

import "fmt"

func steps(n uint64) (count int) {
	for ; n != 1; count++ {
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return
}

func main() {
	for _, n := range []uint64{1, 27, 1<<40 + 1} {
		fmt.Println(n, steps(n))
	}
}
