// Generate writes the AVX2 kernels. Run it with `go generate ./...`.
package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes       = 8
	floatBytes  = 4
	vectorBytes = lanes * floatBytes
)

func main() {
	build.Package("keyprint/shared/onnx/kernels")
	for height := 1; height <= 6; height++ {
		tile(height, 1)
		tile(height, 2)
	}
	tile(1, 8)
	tile(2, 4)
	pairwise("add", build.VADDPS)
	pairwise("sub", build.VSUBPS)
	pairwise("mul", build.VMULPS)
	pairwise("div", build.VDIVPS)
	pairwise("max", build.VMAXPS)
	pairwise("min", build.VMINPS)
	activation("sigmoid", sigmoid)
	activation("tanh", tanh)
	softmax()
	normalise()
	cell()
	transposeBlock()
	build.Generate()
}

type vector = reg.VecVirtual

func begin(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}

func load(component gotypes.Component) reg.Register { return build.Load(component, build.GP64()) }

func loadAsBytes(floats gotypes.Component) reg.Register {
	register := load(floats)
	build.SHLQ(operand.U8(2), register)
	return register
}

func loadVector(from operand.Op) vector {
	loaded := build.YMM()
	build.VMOVUPS(from, loaded)
	return loaded
}

func broadcast(component gotypes.Component) vector {
	resolved, err := component.Resolve()
	if err != nil {
		panic(err)
	}
	spread := build.YMM()
	build.VBROADCASTSS(resolved.Addr, spread)
	return spread
}

// apply emits a three-operand instruction in reading order: apply(VSUBPS, a, b) is a − b.
func apply(instruction func(...operand.Op), a vector, b operand.Op) vector {
	result := build.YMM()
	instruction(b, a, result)
	return result
}

var constants = map[float32]operand.Mem{}

// constant returns a vector in memory with value in every lane.
func constant(value float32) operand.Mem {
	if _, declared := constants[value]; !declared {
		constants[value] = build.GLOBL(fmt.Sprintf("all%08x", math.Float32bits(value)), build.RODATA|build.NOPTR)
		for lane := range lanes {
			build.DATA(lane*floatBytes, operand.U32(math.Float32bits(value)))
		}
	}
	return constants[value]
}

var labels int

func newLabel(purpose string) string {
	labels++
	return fmt.Sprint(purpose, labels)
}

// countDown runs body count times, at least once, and uses count up.
func countDown(count reg.Register, body func()) {
	again := newLabel("again")
	build.Label(again)
	body()
	build.DECQ(count)
	build.JNZ(operand.LabelRef(again))
}
