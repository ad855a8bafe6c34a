package eval

import (
	"math"
	"slices"
	"sort"
)

// Scores are the distances from one person's enrolment, each list in ascending order.
type Scores struct{ Genuine, Impostor []float64 }

func newScores(genuine, impostor []float64) *Scores {
	slices.Sort(genuine)
	slices.Sort(impostor)
	return &Scores{genuine, impostor}
}

// Rates are those of accepting what lies below a threshold, in percent.
func Rates(people []*Scores, threshold float64) (falseAccepts, falseRejects float64) {
	var accepts, rejects share
	for _, person := range people {
		accepts.of += float64(sort.SearchFloat64s(person.Impostor, threshold))
		accepts.trials += float64(len(person.Impostor))
		rejects.of += float64(len(person.Genuine) - sort.SearchFloat64s(person.Genuine, threshold))
		rejects.trials += float64(len(person.Genuine))
	}
	return percent([]share{accepts}), percent([]share{rejects})
}

// EER is the mean of the false-accept and false-reject rates where they are closest, in percent,
// with one threshold for all the people.
func EER(people []*Scores) float64 {
	rates := func(threshold float64) (falseAccepts, falseRejects float64) { return Rates(people, threshold) }
	// Floats that are not negative are in the order of their bits, so this ends on neighbours.
	below, above := uint64(0), math.Float64bits(math.Inf(1))
	for above-below > 1 {
		middle := below + (above-below)/2
		if accepts, rejects := rates(math.Float64frombits(middle)); accepts < rejects {
			below = middle
		} else {
			above = middle
		}
	}
	accepts, rejects := rates(math.Float64frombits(below))
	if moreAccepts, fewerRejects := rates(math.Float64frombits(above)); moreAccepts-fewerRejects < rejects-accepts {
		accepts, rejects = moreAccepts, fewerRejects
	}
	return (accepts + rejects) / 2
}

func perSubjectEER(name string, people []*Scores) Figure {
	return shareFigure(name, people, bad, func(person *Scores) share { return share{EER([]*Scores{person}) / 100, 1} })
}
