package eval

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"keyprint/analysis/datasets"
	"keyprint/analysis/parallel"
	"keyprint/schemas"
	"keyprint/shared/keystroke"
	"keyprint/shared/profile"
	"keyprint/shared/typeformer"
)

func embed(model *typeformer.Model, windows []*schemas.Strokes) [][]float32 {
	return slices.Collect(slices.Chunk(model.Embed(nil, windows...), model.Size))
}

// Paper is the TypeFormer paper's protocol: each session's first window, enrolling on so many sessions.
func Paper(corpus *datasets.Corpus, model *typeformer.Model, enrolled int) (*Report, error) {
	const genuineSessions, impostorSession = 5, 10
	needed := max(enrolled+genuineSessions, impostorSession+1)
	people := slices.DeleteFunc(corpus.People(), func(p datasets.Person) bool { return len(p.Sessions) < needed })
	if err := tooFew(len(people), 2, fmt.Sprintf("people with %d sessions", needed)); err != nil {
		return nil, err
	}
	embeddings := parallel.Map(people, func(_ int, person datasets.Person) [][]float32 {
		windows := make([]*schemas.Strokes, len(person.Sessions))
		for i, session := range person.Sessions {
			windows[i] = datasets.Strokes(session.Keys[:min(len(session.Keys), model.Keys)])
		}
		return embed(model, windows)
	})
	scores := parallel.Map(embeddings, func(owner int, own [][]float32) *Scores {
		score := func(probe []float32) (mean float64) {
			for _, enrolment := range own[:enrolled] {
				mean += profile.Distance(probe, enrolment) / float64(enrolled)
			}
			return mean
		}
		var genuine, impostor []float64
		for _, probe := range own[len(own)-genuineSessions:] {
			genuine = append(genuine, score(probe))
		}
		for other, theirs := range embeddings {
			if other != owner {
				impostor = append(impostor, score(theirs[impostorSession]))
			}
		}
		return newScores(genuine, impostor)
	})
	return &Report{
		Protocol: "paper", People: len(people), Setting: fmt.Sprintf("model %s, E = %d, L = %d", model.ID, enrolled, model.Keys),
		Figures: []Figure{perSubjectEER("per_subject_eer_percent", scores), Resample("global_eer_percent", scores, EER)},
	}, nil
}

// Natural scores probes of composed text by the distance between unit-length means of embeddings.
func Natural(corpus *datasets.Corpus, model *typeformer.Model, enrolKeys int) (*Report, error) {
	people := Eligible(corpus)
	if err := tooFew(len(people), 2, eligible); err != nil {
		return nil, err
	}
	type embedded struct {
		enrolment []float32
		later     [][]float32
	}
	everyone := parallel.Map(people, func(_ int, person *datasets.Session) embedded {
		later := person.Keys[EnrolKeys:]
		return embedded{
			unitMean(embed(model, keystroke.Cut(datasets.Strokes(person.Keys[:enrolKeys]), model.Keys))),
			embed(model, keystroke.Cut(datasets.Strokes(later[:len(later)/model.Keys*model.Keys]), model.Keys)),
		}
	})
	report := &Report{Protocol: "natural", People: len(people), Setting: fmt.Sprintf("model %s, %d keys enrolled", model.ID, enrolKeys)}
	for _, keys := range []int{50, 150, 300} {
		if keys%model.Keys != 0 {
			continue
		}
		probes := parallel.Map(everyone, func(_ int, person embedded) (means [][]float32) {
			for windows := range slices.Chunk(person.later, keys/model.Keys) {
				if len(windows) == keys/model.Keys {
					means = append(means, unitMean(windows))
				}
			}
			return means
		})
		scores := parallel.Map(everyone, func(owner int, person embedded) *Scores {
			distances := map[bool][]float64{}
			for typist, theirs := range probes {
				for _, probe := range theirs {
					distances[typist == owner] = append(distances[typist == owner], profile.Distance(probe, person.enrolment))
				}
			}
			return newScores(distances[true], distances[false])
		})
		report.Figures = append(report.Figures,
			Resample(fmt.Sprintf("global_eer_percent_%d_keys", keys), scores, EER),
			perSubjectEER(fmt.Sprintf("per_subject_eer_percent_%d_keys", keys), scores))
	}
	return report, nil
}

func unitMean(embeddings [][]float32) []float32 {
	var template schemas.Template
	profile.Derive(&template, embeddings)
	mean := blas32.Vector{N: len(template.Mean), Inc: 1, Data: template.Mean}
	if length := blas32.Nrm2(mean); length > 0 {
		blas32.Scal(1/length, mean)
	}
	return mean.Data
}
