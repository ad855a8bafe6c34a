package onnx

import (
	"math"
	"slices"

	"keyprint/shared/onnx/kernels"
)

// fusable is a product with constant weights. The bias, scale and ReLU that follow it in the graph
// are folded into it, and then cost no pass over memory.
type fusable struct {
	weights   kernels.Rows
	bias      []float32
	calls     []*kernels.Product
	rectified bool
}

func (f *fusable) open(operand tensor) bool {
	return f != nil && !f.rectified && operand.buffer.constant && operand.rank() <= 1
}

func (f *fusable) addBias(bias tensor) bool {
	if !f.open(bias) || elements(bias.shape) != len(f.bias) {
		return false
	}
	for i, value := range bias.values() {
		f.bias[i] += value
	}
	return true
}

func (f *fusable) scale(factor tensor) bool {
	if !f.open(factor) || elements(factor.shape) != 1 {
		return false
	}
	by := factor.values()[0]
	for _, values := range [][]float32{f.weights.Data, f.bias} {
		for i := range values {
			values[i] *= by
		}
	}
	return true
}

func (f *fusable) rectify() bool {
	if f == nil {
		return false
	}
	for _, call := range f.calls {
		call.Floor = 0
	}
	f.rectified = true
	return true
}

func (c *compiler) multiply(out, start, right kernels.Rows, left tensor, columns int) *kernels.Product {
	call := &kernels.Product{
		Out: out, Start: start, Left: left.rows(), LeftStep: max(left.stride(-1), 1), Right: right,
		M: left.size(0), N: columns, K: left.size(1), Floor: float32(math.Inf(-1)),
	}
	require(call.M*call.N*call.K > 0, "an empty matrix")
	if !c.folding {
		c.plan.Flop += 2 * call.M * call.N * call.K
	}
	return call
}

func (c *compiler) emitProduct(call *kernels.Product) {
	multiply := c.Multiply
	c.emit(func() { multiply(call) })
}

// asLeft makes t fit to be a product's left side, whose rows need not be contiguous.
func (c *compiler) asLeft(t tensor) tensor {
	if t.stride(-1) > 0 && slices.Min(t.strides) >= 0 {
		return t
	}
	return c.inRows(t)
}

// linear multiplies left's last axis by constant weights and adds bias.
func (c *compiler) linear(left tensor, columns int, weight func(row, column int) float32, bias []float32) tensor {
	out := c.newPadded(append(slices.Clone(left.shape[:left.rank()-1]), columns))
	fused := &fusable{weights: c.Pack(left.size(-1), columns, weight), bias: c.allocate(columns)[:columns]}
	copy(fused.bias, bias)
	eachMatrix([]tensor{out, c.asLeft(left)}, func(m []tensor) {
		call := c.multiply(m[0].rows(), kernels.Rows{Data: fused.bias}, fused.weights, m[1], columns)
		call.Packed = true
		fused.calls = append(fused.calls, call)
		c.emitProduct(call)
	})
	if !c.folding {
		out.product = fused
	}
	return out
}

func matMul(c *compiler, op *operation, in []tensor) tensor {
	left, right := in[0], in[1]
	require(left.rank() >= 2 && left.size(-1) == right.size(-2), "shapes %v and %v", left.shape, right.shape)
	if right.buffer.constant && right.rank() == 2 {
		return c.linear(left, right.size(1), func(row, column int) float32 { return right.at(row, column) }, nil)
	}
	next := op.outputs[0].lastReader
	if next != nil && next.Name == "Softmax" {
		return c.multiplyEach(right.turned(), left.turned(), false).turned()
	}
	return c.multiplyEach(left, right, next != nil && next.Name == "Transpose")
}

// multiplyEach multiplies two stacks of matrices. With interleave, the innermost stack's results lie
// side by side, as attention wants its heads.
func (c *compiler) multiplyEach(left, right tensor, interleave bool) tensor {
	if right = c.inRows(right); right.size(-2) > 1 && right.stride(-2) < right.size(-1) {
		spread := c.newPadded(right.shape)
		c.copy(spread, right)
		right = spread
	}
	batches := commonShape(left.shape[:left.rank()-2], right.shape[:right.rank()-2])
	batched := func(rows, columns int) []int { return append(slices.Clone(batches), rows, columns) }
	var out tensor
	if shape := batched(left.size(-2), right.size(-1)); interleave && len(shape) == 4 {
		out = c.newPadded([]int{shape[0], shape[2], shape[1], shape[3]}).permute(0, 2, 1, 3)
	} else {
		out = c.newPadded(shape)
	}
	zeros := kernels.Rows{Data: c.allocate(right.size(-1))}
	left, right = c.asLeft(left).broadcast(batched(left.size(-2), left.size(-1))), right.broadcast(batched(right.size(-2), right.size(-1)))
	eachPlane([]tensor{out, left, right}, func(m []tensor) { c.emitProduct(c.multiply(m[0].rows(), zeros, m[2].rows(), m[1], m[2].size(1))) })
	return out
}

func gemm(c *compiler, op *operation, in []tensor) tensor {
	require(attribute[float32](op, "alpha", 1) == 1 && attribute[float32](op, "beta", 1) == 1 &&
		attribute[int64](op, "transA", 0) == 0, "alpha, beta and transA are not supported")
	if attribute[int64](op, "transB", 0) == 1 {
		in = slices.Clone(in)
		in[1] = in[1].permute(1, 0)
	}
	product := matMul(c, op, in)
	if len(in) == 2 {
		return product
	}
	return add(c, op, []tensor{product, in[2]})
}

// conv is a product whose left rows overlap: with channels last, a position's neighbourhood is
// already one run of memory.
func conv(c *compiler, op *operation, in []tensor) tensor {
	sequence, taps := in[0].permute(0, 2, 1), in[1]
	positions, channels, kernel := sequence.size(1), sequence.size(2), taps.size(2)
	isOne := func(name string) bool { return slices.Equal(attribute(op, name, []int64{1}), []int64{1}) }
	require(attribute(op, "auto_pad", "") == "SAME_UPPER" && isOne("strides") && isOne("dilations") &&
		taps.buffer.constant && taps.size(1) == channels, "only a plain 1-D convolution with SAME_UPPER padding is supported")
	var bias []float32
	if len(in) > 2 {
		bias = in[2].values()
	}
	before := (kernel - 1) / 2
	padded := c.surround(sequence, []int{0, before, 0, 0, kernel - 1 - before, 0})
	out := c.newPadded([]int{sequence.size(0), positions, taps.size(0)})
	start := kernels.Rows{Data: c.allocate(taps.size(0))}
	copy(start.Data, bias)

	// A long kernel mostly meets padding, so each band of positions gets only the taps that it uses.
	band := positions
	if kernel > positions/2 {
		band = 12
	}
	for top := 0; top < positions; top += band {
		height := min(band, positions-top)
		firstTap, endTap := max(0, before-(top+height-1)), min(kernel, before+positions-top)
		weights := c.Pack((endTap-firstTap)*channels, taps.size(0), func(row, column int) float32 {
			return taps.at(column, row%channels, firstTap+row/channels)
		})
		for window := range sequence.size(0) {
			neighbourhoods := padded.pick(0, window).slice(0, top+firstTap, height, 1)
			neighbourhoods.shape[1] = (endTap - firstTap) * channels
			call := c.multiply(out.pick(0, window).slice(0, top, height, 1).rows(), start, weights, neighbourhoods, taps.size(0))
			call.Packed = true
			c.emitProduct(call)
		}
	}
	return out.permute(0, 2, 1)
}

// lstm multiplies all steps' inputs at once; only the recurrent part goes a step at a time.
func lstm(c *compiler, op *operation, in []tensor) tensor {
	const gateCount = 4
	require(len(op.Attributes) == 1 && len(in) >= 4 && in[1].buffer.constant && in[2].buffer.constant &&
		!slices.ContainsFunc(in[4:], func(t tensor) bool { return !isZero(t) }),
		"only a forward LSTM with a bias, default activations and a zero start is supported")
	sequence, units := in[0].permute(1, 0, 2), in[2].size(2)
	require(sequence.size(2) == in[1].size(2), "shapes %v and %v", in[0].shape, in[1].shape)
	batch, width := sequence.size(0), c.Padded(units)
	// Each gate is widened to whole vectors.
	widened := func(weights tensor) func(row, column int) float32 {
		return func(row, column int) float32 {
			if column%width >= units {
				return 0
			}
			return weights.at(0, column/width*units+column%width, row)
		}
	}
	bias, recurrent := make([]float32, gateCount*width), c.allocate(units*gateCount*width)
	halves, _ := in[3].reshaped([]int{1, 2, gateCount * units})
	for column := range bias {
		part := widened(halves.permute(0, 2, 1))
		bias[column] = part(0, column) + part(1, column)
		for row := range units {
			recurrent[row*len(bias)+column] = widened(in[2])(row, column)
		}
	}

	gates := c.linear(sequence, len(bias), widened(in[1]), bias)
	hidden, memory := c.newPadded([]int{batch, sequence.size(1), units}), c.newPadded([]int{batch, units}).rows()
	c.emit(func() { clear(memory.Data[:batch*width]) })
	for step := range sequence.size(1) {
		now := gates.pick(1, step).rows()
		if step > 0 {
			weights := kernels.Rows{Data: recurrent, Stride: len(bias)}
			c.emitProduct(c.multiply(now, now, weights, hidden.pick(1, step-1), len(bias)))
		}
		call, cell := &kernels.Map{Out: hidden.pick(1, step).rows(), A: now, B: memory, Count: batch, Width: width}, c.Cell
		c.emit(func() { cell(call) })
	}
	return hidden.permute(1, 0, 2).withAxis(1)
}
