// Package ellipsoid recognises the typing of a fixed text: a sample belongs to the owner if, after
// a normalising transformation, it lies within a prediction ellipsoid of the owner's samples.
//
// A row holds one sample's timings. Rows are in the order typed.
package ellipsoid

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// MaxFeatures bounds a row, since a fit's time grows with its cube.
const MaxFeatures = 256

// largestValue keeps squares and powers finite.
const largestValue = 1e12

// Model measures how unlike the owner's rows another is. It is not safe for concurrent use.
type Model interface {
	// Distance is finite, and allocates nothing.
	Distance(row []float64) float64
	// PValue is the share of the owner's new rows that are expected to lie further out.
	PValue(distance float64) float64
}

// Choose fits one of the paper's methods, or with none the default, and gives its usual significance.
func Choose(method Method, rows, background [][]float64) (model Model, significance float64, err error) {
	if method == "" {
		model, err = FitRobust(rows, background)
		return model, RobustSignificance, err
	}
	if len(background) > 0 {
		return nil, 0, errors.New("only the default method takes background rows")
	}
	model, err = Fit(rows, method)
	return model, PaperSignificance, err
}

// shape is a centre, a scale and a correlation, ready to measure squared Mahalanobis distances.
type shape struct {
	centre, scale []float64
	// whitener is the inverse of the correlation's lower Cholesky factor.
	whitener  *mat.TriDense
	residuals []float64
}

// newShape moves the correlation a share of the way to none.
func newShape(centre, scale []float64, correlation *mat.SymDense, shrinkage float64) (*shape, error) {
	correlation.ScaleSym(1-shrinkage, correlation)
	for i := range centre {
		correlation.SetSym(i, i, 1)
	}
	var factors mat.Cholesky
	if !factors.Factorize(correlation) {
		return nil, errors.New("the rows' covariance cannot be inverted")
	}
	s := &shape{centre: centre, scale: scale, whitener: &mat.TriDense{}, residuals: make([]float64, len(centre))}
	factors.LTo(s.whitener)
	return s, s.whitener.InverseTri(s.whitener)
}

// distance limits each feature's residual to so many scales.
func (s *shape) distance(values []float64, limit float64) (squared float64) {
	whitener := s.whitener.RawTriangular()
	for i, value := range values {
		s.residuals[i] = max(-limit, min((value-s.centre[i])/s.scale[i], limit))
		whitened := floats.Dot(whitener.Data[i*whitener.Stride:][:i+1], s.residuals[:i+1])
		squared += whitened * whitened
	}
	return squared
}

// CheckRow refuses values that are no timings.
func CheckRow(row []float64) error {
	if slices.ContainsFunc(row, func(value float64) bool { return math.IsNaN(value) || math.Abs(value) > largestValue }) {
		return fmt.Errorf("a value is not a number within ±%g", largestValue)
	}
	return nil
}

func checkRows(rows [][]float64, least int) error {
	if len(rows) < least {
		return fmt.Errorf("%d rows are too few to fit; at least %d are needed", len(rows), least)
	}
	for _, row := range rows {
		if len(row) != len(rows[0]) || len(row) == 0 || len(row) > MaxFeatures {
			return fmt.Errorf("every row needs the same number of features, from 1 to %d", MaxFeatures)
		}
		if err := CheckRow(row); err != nil {
			return err
		}
	}
	return nil
}

func column(rows [][]float64, feature int) []float64 {
	values := make([]float64, len(rows))
	for i, row := range rows {
		values[i] = row[feature]
	}
	return values
}

// correlate turns a matrix of second moments into correlations. A constant feature has none.
func correlate(moments *mat.SymDense) (deviations []float64) {
	size := moments.SymmetricDim()
	deviations = make([]float64, size)
	for i := range size {
		deviations[i] = math.Sqrt(moments.At(i, i))
		moments.SetSym(i, i, 1)
	}
	for i := range size {
		for j := range i {
			correlation := 0.0
			if deviations[i] > leastScale && deviations[j] > leastScale {
				correlation = moments.At(i, j) / (deviations[i] * deviations[j])
			}
			moments.SetSym(i, j, correlation)
		}
	}
	return deviations
}

// leastScale stands in for the deviation of a constant feature, so that any other value is far away.
const leastScale = 1e-9
