package ellipsoid

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Mardia is the result of Mardia's tests of multivariate normality.
type Mardia struct {
	// Skewness is Nβ₁/6 and Kurtosis is β₂. Normal data stays below each one's limit.
	Skewness      float64 `json:"skewness"`
	SkewnessLimit float64 `json:"skewness_limit"`
	Kurtosis      float64 `json:"kurtosis"`
	KurtosisLimit float64 `json:"kurtosis_limit"`
}

// Mardia tests the rows that the model was fitted to, after its transformation.
func (g *Gaussian) Mardia(significance float64) Mardia {
	standardised := mat.DenseCopyOf(g.fitted)
	rows, features := standardised.Dims()
	n, k := float64(rows), float64(features)
	for i := range rows {
		row := standardised.RawRowView(i)
		floats.Sub(row, g.shape.centre)
		floats.Div(row, g.shape.scale)
		floats.Scale(math.Sqrt(n/(n-1)), row) // Mardia divides the covariance by n.
	}
	var whitened mat.Dense
	whitened.Mul(g.shape.whitener, standardised.T())
	result := Mardia{
		SkewnessLimit: distuv.ChiSquared{K: k * (k + 1) * (k + 2) / 6}.Quantile(1 - significance),
		KurtosisLimit: distuv.Normal{Mu: k * (k + 2), Sigma: math.Sqrt(8 * k * (k + 2) / n)}.Quantile(1 - significance),
	}
	// β₁ is also the sum of the squared third moments, which takes no pass over all pairs of rows.
	products, distances := make([]float64, rows), make([]float64, rows)
	for a := range g.values {
		for b := range g.values {
			floats.MulTo(products, whitened.RawRowView(a), whitened.RawRowView(b))
			for c := range g.values {
				moment := floats.Dot(products, whitened.RawRowView(c)) / n
				result.Skewness += moment * moment * n / 6
			}
			if a == b {
				floats.Add(distances, products)
			}
		}
	}
	result.Kurtosis = floats.Dot(distances, distances) / n
	return result
}
