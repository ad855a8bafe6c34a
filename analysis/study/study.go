// Package study redoes the experiment of the prediction-ellipsoid paper on a CMU-style table.
package study

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"keyprint/analysis/datasets"
	"keyprint/analysis/parallel"
	"keyprint/shared/ellipsoid"
)

// The paper's pair of subjects.
const (
	Owner    = "s036"
	Impostor = "s022"
)

// Features are the paper's eight.
var Features = []string{"H.o", "UD.o.a", "H.a", "UD.a.n", "H.n", "UD.n.l", "H.l", "UD.l.Return"}

// The paper does not say how it halved the rows, so results are means over random halves.
const (
	pairSplits     = 30
	everyoneSplits = 3
)

const significance = ellipsoid.PaperSignificance

// Cleaning is the paper's first part: is the owner's typing normal, and which rows are outliers?
type Cleaning struct {
	Raw         ellipsoid.Mardia    `json:"mardia_raw"`
	Lambdas     []float64           `json:"lambdas"`
	Transformed ellipsoid.Mardia    `json:"mardia_transformed"`
	Outliers    []ellipsoid.Outlier `json:"outliers"`
	kept        [][]float64
}

// Metrics say how well a method tells the owner, the positive class, from impostors.
type Metrics struct {
	Method      ellipsoid.Method `json:"method"`
	Accuracy    float64          `json:"accuracy"`
	Specificity float64          `json:"specificity"`
	Precision   float64          `json:"precision"`
	Recall      float64          `json:"recall"`
	F1          float64          `json:"f1"`
}

// Study is the whole result.
type Study struct {
	Owner    string   `json:"owner"`
	Impostor string   `json:"impostor"`
	Features []string `json:"features"`
	Cleaning
	Models []Metrics `json:"models"`
	// Everyone is the mean over each subject against each other one.
	Everyone []Metrics `json:"models_all_subjects"`
	Subjects int       `json:"subjects"`

	impostorRows [][]float64
}

// Clean tests and cleans one subject's rows.
func Clean(rows [][]float64) (c Cleaning, err error) {
	raw, rawErr := ellipsoid.Fit(rows, ellipsoid.Raw)
	joint, err := ellipsoid.Fit(rows, ellipsoid.MultiBoxCox)
	if err = cmp.Or(rawErr, err); err != nil {
		return c, err
	}
	c.Raw, c.Lambdas, c.Transformed = raw.Mardia(significance), joint.Lambdas(), joint.Mardia(significance)
	c.kept, c.Outliers, err = ellipsoid.Clean(rows, significance)
	return c, err
}

// Run studies one pair of subjects, and then all of them.
func Run(table *datasets.FixedText, owner, impostor string) (s *Study, err error) {
	subjects, rows := table.BySubject(), map[string][][]float64{}
	for _, subject := range subjects {
		rows[subject.Name] = subject.Rows
	}
	if rows[owner] == nil || rows[impostor] == nil || owner == impostor {
		return nil, fmt.Errorf("the table must have the two subjects %q and %q", owner, impostor)
	}
	s = &Study{Owner: owner, Impostor: impostor, Features: table.Features, Subjects: len(subjects), impostorRows: rows[impostor]}
	if s.Cleaning, err = Clean(rows[owner]); err != nil {
		return nil, err
	}
	if s.Models, err = compare(s.kept, []datasets.Subject{{Rows: rows[impostor]}}, pairSplits); err != nil {
		return nil, err
	}
	failures := make([]error, len(subjects))
	s.Everyone = mean(parallel.Map(subjects, func(i int, subject datasets.Subject) (metrics []Metrics) {
		kept, _, err := ellipsoid.Clean(subject.Rows, significance)
		if err == nil {
			metrics, err = compare(kept, slices.Concat(subjects[:i], subjects[i+1:]), everyoneSplits)
		}
		if err != nil {
			failures[i] = fmt.Errorf("subject %s: %w", subject.Name, err)
		}
		return metrics
	}))
	return s, cmp.Or(failures...)
}

// compare fits each method to half of the owner's rows, and tries it on the rest and on each impostor.
func compare(own [][]float64, impostors []datasets.Subject, splits int) ([]Metrics, error) {
	random, own := rand.New(rand.NewPCG(1, 1)), slices.Clone(own)
	var tables [][]Metrics
	for range splits {
		random.Shuffle(len(own), func(i, j int) { own[i], own[j] = own[j], own[i] })
		train, test := own[:len(own)/2], own[len(own)/2:]
		byImpostor := make([][]Metrics, len(impostors))
		for _, method := range ellipsoid.Methods {
			model, err := ellipsoid.Fit(train, method)
			if err != nil {
				return nil, err
			}
			inside := func(rows [][]float64) (count float64) {
				for _, row := range rows {
					if model.PValue(model.Distance(row)) >= significance {
						count++
					}
				}
				return count
			}
			owners, recognised := float64(len(test)), inside(test)
			for i, impostor := range impostors {
				others, passed := float64(len(impostor.Rows)), inside(impostor.Rows)
				byImpostor[i] = append(byImpostor[i], Metrics{
					Method: method, Accuracy: (recognised + others - passed) / (owners + others), Specificity: 1 - passed/others,
					Precision: recognised / max(recognised+passed, 1), Recall: recognised / owners, F1: 2 * recognised / (owners + recognised + passed),
				})
			}
		}
		tables = append(tables, byImpostor...)
	}
	return mean(tables), nil
}

func mean(tables [][]Metrics) []Metrics {
	means, share := make([]Metrics, len(ellipsoid.Methods)), 1/float64(len(tables))
	for _, table := range tables {
		for i, m := range table {
			sum := means[i]
			means[i] = Metrics{
				m.Method, sum.Accuracy + share*m.Accuracy, sum.Specificity + share*m.Specificity,
				sum.Precision + share*m.Precision, sum.Recall + share*m.Recall, sum.F1 + share*m.F1,
			}
		}
	}
	return means
}
