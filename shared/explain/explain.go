// Package explain says in words why a session is in its state.
package explain

import (
	"fmt"
	"math"

	"keyprint/schemas"
)

// A difference is mentioned from this share of the usual time, or this change in overlap.
const noticeable = 0.15

// Observations explains the comparisons that have built up a session's evidence.
func Observations(observations []*schemas.Observation) (reasons []string) {
	var unlike []*schemas.Score
	var windows int
	rejections := map[string]bool{}
	for _, observation := range observations {
		switch score := observation.Score; {
		case score.Verdict == nil:
			if windows++; score.Evidence > 0 {
				unlike = append(unlike, score)
			}
		case !score.Verdict.Accepted && !rejections[score.Verdict.Phrase]:
			rejections[score.Verdict.Phrase] = true
			reasons = append(reasons, fmt.Sprintf("the phrase %q was not typed in the owner's rhythm", score.Verdict.Phrase))
		}
	}
	if len(unlike) == 0 {
		return reasons
	}
	mean := func(of func(*schemas.Score) float32) (sum float64) {
		for _, score := range unlike {
			sum += float64(of(score)) / float64(len(unlike))
		}
		return sum
	}
	reasons = append(reasons, fmt.Sprintf("%d of the last %d windows were unlike the owner's typing, at a mean distance of %.2f",
		len(unlike), windows, mean(func(s *schemas.Score) float32 { return s.Distance })))
	usual := unlike[len(unlike)-1].UsualRhythm
	differs := func(format string, seen, usual, margin float64) {
		if math.Abs(seen-usual) > margin {
			reasons = append(reasons, fmt.Sprintf(format, seen, usual))
		}
	}
	hold, gap, overlap := float64(usual.GetHoldMs()), float64(usual.GetGapMs()), 100*float64(usual.GetOverlap())
	differs("keys were held for %.0f ms, not the usual %.0f",
		mean(func(s *schemas.Score) float32 { return s.Rhythm.GetHoldMs() }), hold, noticeable*hold)
	differs("keys came every %.0f ms, not the usual %.0f",
		mean(func(s *schemas.Score) float32 { return s.Rhythm.GetGapMs() }), gap, noticeable*gap)
	differs("%.0f%% of keys overlapped the one before, not the usual %.0f%%",
		100*mean(func(s *schemas.Score) float32 { return s.Rhythm.GetOverlap() }), overlap, 100*noticeable)
	return reasons
}

// Outcome explains why typing was not compared.
func Outcome(outcome schemas.Score_Outcome) string {
	switch outcome {
	case schemas.Score_NOT_PROSE:
		return "the latest keys were mostly arrows, digits, shortcuts or held down"
	case schemas.Score_COARSE_CLOCK:
		return "the latest keys' times were too coarse to show a rhythm"
	case schemas.Score_INCONCLUSIVE:
		return "the latest typing was too halting or broken up to tell whose it is"
	case schemas.Score_INCOMPARABLE:
		return "the phrase was corrected, had another length or could not be timed"
	case schemas.Score_LEARNING:
		return "there is not yet enough vouched typing to compare with"
	default:
		return ""
	}
}
