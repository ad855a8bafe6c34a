package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const (
	// widestExponent keeps a power of two, and the product of a few reciprocals, a normal float.
	widestExponent = 40
	// roundingShift, added to a small number, leaves its nearest integer in the low bits.
	roundingShift = 3 << 22
	seriesDegree  = 6
)

// exp emits e^(scale·x) as 2^whole · 2^fraction, the latter by its Taylor series, good to 2e-7.
// It takes several vectors and interleaves them, since each alone is one long chain of waits.
func exp(scale float32, xs ...vector) []vector {
	fractions, wholes, sums := make([]vector, len(xs)), make([]vector, len(xs)), make([]vector, len(xs))
	for i, x := range xs {
		power := apply(build.VMULPS, x, constant(scale*math.Log2E))
		power = apply(build.VMINPS, apply(build.VMAXPS, power, constant(-widestExponent)), constant(widestExponent))
		wholes[i] = apply(build.VADDPS, power, constant(roundingShift))
		fractions[i] = apply(build.VSUBPS, power, apply(build.VSUBPS, wholes[i], constant(roundingShift)))
	}
	for degree := seriesDegree; degree >= 0; degree-- {
		term := constant(float32(math.Pow(math.Ln2, float64(degree)) / math.Gamma(float64(degree+1))))
		for i := range xs {
			if degree == seriesDegree {
				sums[i] = loadVector(term)
			} else {
				build.VFMADD213PS(term, fractions[i], sums[i])
			}
		}
	}
	for i := range xs {
		sums[i] = apply(build.VPADDD, sums[i], apply(build.VPSLLD, wholes[i], operand.U8(23)))
	}
	return sums
}

func plus(x vector, value float32) vector { return apply(build.VADDPS, x, constant(value)) }

func sigmoid(x vector) vector {
	return apply(build.VDIVPS, loadVector(constant(1)), plus(exp(-1, x)[0], 1))
}

func tanh(x vector) vector {
	grown := exp(2, x)[0]
	return apply(build.VDIVPS, plus(grown, -1), plus(grown, 1))
}

// asinh is ±ln(|x| + √(x²+1)). The logarithm's argument is split into 2^whole · m with m near one,
// and ln m is the series of 2·atanh((m−1)/(m+1)).
func asinh(x vector) vector {
	const mantissaBits, largest, terms = 23, 1e18, 5
	sign := apply(build.VANDPS, x, constant(float32(math.Copysign(0, -1))))
	size := apply(build.VMINPS, apply(build.VXORPS, x, sign), constant(largest))
	root := plus(apply(build.VMULPS, size, size), 1)
	build.VSQRTPS(root, root)
	argument := apply(build.VADDPS, size, root)

	whole := apply(build.VPSRAD, apply(build.VPSUBD, argument, constant(math.Sqrt2/2)), operand.U8(mantissaBits))
	mantissa := apply(build.VPSUBD, argument, apply(build.VPSLLD, whole, operand.U8(mantissaBits)))
	ratio := apply(build.VDIVPS, plus(mantissa, -1), plus(mantissa, 1))
	square, series := apply(build.VMULPS, ratio, ratio), loadVector(constant(2.0/(2*terms-1)))
	for term := terms - 2; term >= 0; term-- {
		build.VFMADD213PS(constant(2/float32(2*term+1)), square, series)
	}
	build.VCVTDQ2PS(whole, whole)
	logarithm := apply(build.VMULPS, series, ratio)
	build.VFMADD231PS(constant(math.Ln2), whole, logarithm)
	return apply(build.VXORPS, logarithm, sign)
}

func activation(name string, function func(vector) vector) {
	eachRow(name, []string{"Out", "A"}, func(r rows) {
		r.eachVector(0, func() { build.VMOVUPS(function(loadVector(r.at("A"))), r.at("Out")) })
	})
}

// cell puts each product of a sigmoid and a tanh over one denominator, which saves two divisions.
// The output has a loop of its own, so that the processor overlaps neighbouring vectors' chains.
func cell() {
	eachRow("cell", []string{"Out", "A", "B"}, func(r rows) {
		gate := func(number int) vector {
			start := build.GP64()
			build.IMUL3Q(operand.U8(number), r.widthBytes, start)
			build.ADDQ(r.pointers["A"], start)
			return loadVector(operand.Mem{Base: start}.Idx(r.offset, 1))
		}
		gatedTanh := func(shut, grown vector) vector {
			return apply(build.VDIVPS, plus(grown, -1), apply(build.VMULPS, plus(shut, 1), plus(grown, 1)))
		}
		doubled := func(x vector) vector { return apply(build.VMULPS, x, constant(-2)) }
		r.eachVector(0, func() {
			powers := exp(-1, gate(0), doubled(gate(3)), gate(2))
			kept := apply(build.VDIVPS, loadVector(r.at("B")), plus(powers[2], 1))
			build.VMOVUPS(apply(build.VADDPS, kept, gatedTanh(powers[0], powers[1])), r.at("B"))
		})
		r.eachVector(0, func() {
			powers := exp(-1, gate(1), doubled(loadVector(r.at("B"))))
			build.VMOVUPS(gatedTanh(powers[0], powers[1]), r.at("Out"))
		})
	})
}
