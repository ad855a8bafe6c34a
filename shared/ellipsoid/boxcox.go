package ellipsoid

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"
)

// widestLambda is where a penalty sets in: few or odd rows can make the likelihood rise for ever.
const widestLambda = 8

// power is the Box-Cox transformation of one feature.
//
// Values are divided by their geometric mean first. That changes the result only by a scale and an
// offset, as does the base of a logarithm, and no Mahalanobis distance depends on those.
type power struct {
	lambda float64
	// shift makes the training values positive; it is zero if they are.
	shift, geometricMean float64
	// Below floor the curve goes on as its tangent, so every value has an image and keeps its order.
	floor float64
}

func (p power) apply(value float64) float64 {
	scaled := (value + p.shift) / p.geometricMean
	if scaled >= p.floor {
		return boxCox(math.Log(scaled), p.lambda)
	}
	return boxCox(math.Log(p.floor), p.lambda) + (scaled-p.floor)*math.Pow(p.floor, p.lambda-1)
}

func boxCox(logarithm, lambda float64) float64 {
	value, _ := boxCoxAndSlope(logarithm, lambda)
	return value
}

// boxCoxAndSlope also gives the derivative by lambda.
func boxCoxAndSlope(logarithm, lambda float64) (value, slope float64) {
	exponent := lambda * logarithm
	if math.Abs(exponent) < 1e-3 {
		return logarithm * (1 + exponent/2 + exponent*exponent/6), logarithm * logarithm * (0.5 + exponent/3 + exponent*exponent/8)
	}
	grown := math.Exp(min(exponent, 200))
	value = (grown - 1) / lambda
	return value, (grown*logarithm - value) / lambda
}

func fitPowers(rows [][]float64, method Method, near *Gaussian) []power {
	powers := make([]power, len(rows[0]))
	var varying []*power
	var logarithms [][]float64
	for feature := range powers {
		p, values := &powers[feature], column(rows, feature)
		lowest, highest := floats.Min(values), floats.Max(values)
		if lowest <= 0 {
			// The lowest value lands a deviation above zero; any nearer and it would become an outlier.
			p.shift = max(stat.StdDev(values, nil), 1e-3) - lowest
		}
		for i, value := range values {
			values[i] = math.Log(value + p.shift)
		}
		mean := stat.Mean(values, nil)
		floats.AddConst(-mean, values)
		p.geometricMean, p.floor = math.Exp(mean), math.Exp(floats.Min(values))
		if p.shift == 0 {
			p.floor /= 10 // The paper's curve, wherever a real timing can lie.
		}
		if method == Log || lowest == highest {
			continue
		}
		if varying, logarithms = append(varying, p), append(logarithms, values); near != nil && method == MultiBoxCox {
			p.lambda = near.powers[feature].lambda
		} else {
			maximiseLikelihood([]*power{p}, [][]float64{values})
		}
	}
	if method == MultiBoxCox && len(varying) > 1 {
		maximiseLikelihood(varying, logarithms)
	}
	return powers
}

// maximiseLikelihood moves the powers' lambdas from where they are to the nearest maximum.
func maximiseLikelihood(powers []*power, logarithms [][]float64) {
	l := newLikelihood(logarithms)
	start := make([]float64, len(powers))
	for i, p := range powers {
		start[i] = p.lambda * l.units[i]
	}
	problem := optimize.Problem{Func: l.loss, Grad: l.gradient}
	// A search that stops early, as on a likelihood that is flat, still has its best point.
	result, _ := optimize.Minimize(problem, start, &optimize.Settings{GradientThreshold: 1e-6, MajorIterations: 200}, &optimize.BFGS{})
	for i, p := range powers {
		if result != nil && !math.IsInf(result.F, 0) {
			p.lambda = result.X[i] / l.units[i]
		}
	}
}

// likelihood is the Box-Cox profile likelihood. The logarithms sum to zero, so the Jacobian drops
// out and the loss is half the log determinant of the transformed covariance.
type likelihood struct {
	logarithms [][]float64
	// The search is over lambda times these, each feature's deviation, which makes its steps alike.
	units          []float64
	values, slopes [][]float64
	factors        mat.Cholesky
	at             []float64
}

func newLikelihood(logarithms [][]float64) *likelihood {
	l := &likelihood{logarithms: logarithms}
	for _, feature := range logarithms {
		l.units = append(l.units, stat.StdDev(feature, nil))
		l.values, l.slopes = append(l.values, make([]float64, len(feature))), append(l.slopes, make([]float64, len(feature)))
	}
	return l
}

func (l *likelihood) beyond(point []float64, feature int) float64 {
	lambda := point[feature] / l.units[feature]
	return lambda - max(-widestLambda, min(lambda, widestLambda))
}

func (l *likelihood) loss(point []float64) (loss float64) {
	moments := mat.NewSymDense(len(point), nil)
	for i, values := range l.values {
		lambda, slopes := point[i]/l.units[i], l.slopes[i]
		for row, logarithm := range l.logarithms[i] {
			values[row], slopes[row] = boxCoxAndSlope(logarithm, lambda)
		}
		floats.AddConst(-stat.Mean(values, nil), values)
		for j := range i {
			moments.SetSym(i, j, floats.Dot(values, l.values[j]))
		}
		moments.SetSym(i, i, floats.Dot(values, values)*(1+1e-9))
		loss += l.beyond(point, i) * l.beyond(point, i)
	}
	if l.at = l.at[:0]; !l.factors.Factorize(moments) {
		return math.Inf(1)
	}
	l.at = append(l.at, point...)
	return loss + l.factors.LogDet()/2
}

func (l *likelihood) gradient(gradient, point []float64) {
	clear(gradient)
	if !floats.Equal(l.at, point) && math.IsInf(l.loss(point), 1) {
		return
	}
	var inverse mat.SymDense
	_ = l.factors.InverseTo(&inverse) // An ill-conditioned inverse still points downhill.
	for i := range gradient {
		for j, values := range l.values {
			gradient[i] += inverse.At(i, j) * floats.Dot(l.slopes[i], values)
		}
		gradient[i] = (gradient[i] + 2*l.beyond(point, i)) / l.units[i]
	}
}
