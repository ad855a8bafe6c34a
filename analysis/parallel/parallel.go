// Package parallel spreads offline work over the processors without changing its order.
package parallel

import (
	"iter"
	"runtime"
	"slices"
)

// Stream yields work's result for each input in order, computing a bounded number ahead.
func Stream[In, Out any](inputs []In, work func(position int, input In) Out) iter.Seq[Out] {
	return func(yield func(Out) bool) {
		workers := runtime.GOMAXPROCS(0)
		busy, ahead := make(chan struct{}, workers), make([]chan Out, 0, 4*workers)
		for next := 0; next < len(inputs) || len(ahead) > 0; {
			if next == len(inputs) || len(ahead) == 4*workers {
				if !yield(<-ahead[0]) {
					return
				}
				ahead = ahead[1:]
				continue
			}
			result, position := make(chan Out, 1), next
			busy <- struct{}{}
			go func() {
				result <- work(position, inputs[position])
				<-busy
			}()
			ahead, next = append(ahead, result), next+1
		}
	}
}

// Map collects Stream.
func Map[In, Out any](inputs []In, work func(position int, input In) Out) []Out {
	return slices.Collect(Stream(inputs, work))
}
