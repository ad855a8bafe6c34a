package profile

import (
	"slices"
	"time"

	"keyprint/schemas"
	"keyprint/shared/ellipsoid"
)

const (
	// ReadySamples of a phrase are enough for a verdict. With fewer, most impostors would pass.
	ReadySamples = 10
	// youngSamples are taken as fast as they come, and later ones sampleInterval apart.
	youngSamples   = 20
	sampleInterval = time.Minute
	// fullSamples also bounds the time that a fit takes from the other users of a partition.
	fullSamples = 60
	maxPhrases  = 16
	// enrolSignificance is laxer than a verdict's, or the enrolment could not follow practice.
	enrolSignificance = 0.01
)

// JudgePhrase fills in the score of an attempt, and enrols it if it is vouched for and plausible.
func JudgePhrase(profile *schemas.Profile, source *schemas.Source, phrase *schemas.Phrase, nowMS int64, score *schemas.Score) {
	verdict := &schemas.Verdict{Phrase: phrase.Name, Attempt: phrase.Attempt}
	enrolment := &schemas.PhraseEnrolment{Device: source.Device, Name: phrase.Name}
	position := slices.IndexFunc(profile.Phrases, func(known *schemas.PhraseEnrolment) bool {
		return known.Name == phrase.Name && known.Device == source.Device
	})
	if position >= 0 {
		enrolment = profile.Phrases[position]
	}
	samples, vouched := enrolment.Samples, source.Vouched() && nowMS >= profile.ExemptUntilMs
	sameLength := len(samples) > 0 && len(samples[0].TimingsMs) == len(phrase.TimingsMs)
	score.Verdict, score.Outcome = verdict, schemas.Score_INCOMPARABLE
	switch {
	case len(phrase.TimingsMs) == 0, len(samples) >= ReadySamples && !sameLength:
		return
	case len(samples) < ReadySamples:
		score.Outcome = schemas.Score_LEARNING
		verdict.Enrolled = vouched && (position >= 0 || len(profile.Phrases) < maxPhrases)
		// One odd length is a typo, and is passed over; but it may as well have been the first sample's.
		if len(samples) > 1 && !sameLength {
			score.Outcome, verdict.Enrolled = schemas.Score_INCOMPARABLE, false
		} else if !sameLength {
			samples = nil
		}
	default:
		rows := make([][]float64, len(samples))
		for i, sample := range samples {
			rows[i] = features(sample.TimingsMs)
		}
		model, err := ellipsoid.FitRobust(rows, nil)
		if err != nil {
			return
		}
		distance := model.Distance(features(phrase.TimingsMs))
		pValue := model.PValue(distance)
		score.Outcome, score.Distance = schemas.Score_COMPARED, float32(distance)
		verdict.PValue, verdict.Accepted = float32(pValue), pValue >= ellipsoid.RobustSignificance
		verdict.Enrolled = vouched && pValue >= enrolSignificance && (len(samples) < youngSamples || nowMS >= enrolment.AdaptsAtMs)
	}
	if !verdict.Enrolled {
		return
	}
	samples = append(samples, &schemas.PhraseEnrolment_Sample{TimingsMs: phrase.TimingsMs})
	enrolment.Samples, enrolment.AdaptsAtMs = samples[max(0, len(samples)-fullSamples):], nowMS+sampleInterval.Milliseconds()
	if position < 0 {
		profile.Phrases = append(profile.Phrases, enrolment)
	}
}

// features adds the time from each release to the next press, which gives the CMU benchmark's three
// kinds of feature, in seconds.
func features(timingsMS []float32) []float64 {
	row := make([]float64, 0, len(timingsMS)*3/2)
	for i, ms := range timingsMS {
		if row = append(row, float64(ms)/1000); i%2 == 1 {
			row = append(row, float64(ms-timingsMS[i-1])/1000)
		}
	}
	return row
}
