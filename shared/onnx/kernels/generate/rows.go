package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rows is the position of a kernel in the matrices of its Map.
type rows struct {
	arguments          gotypes.Component
	pointers           map[string]reg.Register
	offset, widthBytes reg.Register
}

// eachRow emits a kernel that runs body on every row of the named matrices.
func eachRow(name string, matrices []string, body func(rows)) {
	begin(name+suffix, "func(m *Map)")
	r := rows{arguments: build.Dereference(build.Param("m")), pointers: map[string]reg.Register{}, offset: build.GP64()}
	r.widthBytes = loadAsBytes(r.arguments.Field("Width"))
	for _, matrix := range matrices {
		r.pointers[matrix] = load(r.arguments.Field(matrix).Field("Data").Base())
	}
	countDown(load(r.arguments.Field("Count")), func() {
		body(r)
		for _, matrix := range matrices {
			build.ADDQ(loadAsBytes(r.arguments.Field(matrix).Field("Stride")), r.pointers[matrix])
		}
	})
	finish()
}

func (r rows) at(matrix string) operand.Mem {
	return operand.Mem{Base: r.pointers[matrix]}.Idx(r.offset, 1)
}

// eachVector runs body on a row's vectors but for the last `spared`, and stops on the first of those.
func (r rows) eachVector(spared int, body func()) {
	again, test, end := newLabel("vector"), newLabel("test"), build.GP64()
	build.LEAQ(operand.Mem{Base: r.widthBytes, Disp: -spared * vectorBytes}, end)
	build.XORQ(r.offset, r.offset)
	build.JMP(operand.LabelRef(test))
	build.Label(again)
	body()
	build.ADDQ(operand.U8(uint8(vectorBytes)), r.offset)
	build.Label(test)
	build.CMPQ(r.offset, end)
	build.JL(operand.LabelRef(again))
}

var laneMasks *operand.Mem

// reduce combines term over a row, leaving out the spare lanes, and gives the result in every lane.
func (r rows) reduce(combine func(...operand.Op), neutral float32, term func() vector) vector {
	if laneMasks == nil {
		laneMasks = new(build.GLOBL("laneMasks", build.RODATA|build.NOPTR))
		for lane := range 2 * widestLanes {
			build.DATA(lane*floatBytes, operand.U32(uint32(lane/widestLanes)*math.MaxUint32))
		}
	}
	total := loadVector(constant(neutral))
	r.eachVector(1, func() { combine(term(), total, total) })

	last, masks, swapped := term(), build.GP64(), newVector()
	build.LEAQ(laneMasks.Offset(widestLanes*floatBytes), masks)
	build.SUBQ(r.widthBytes, masks)
	spare := loadVector(operand.Mem{Base: masks}.Idx(r.offset, 1))
	if wide() {
		const secondIfFirstElseThird = 0xCA
		build.VPTERNLOGD(operand.U8(secondIfFirstElseThird), last, loadVector(constant(neutral)), spare)
		combine(spare, total, total)
		for _, order := range []uint8{0b01_00_11_10, 0b10_11_00_01} {
			build.VSHUFF32X4(operand.U8(order), total, total, swapped)
			combine(swapped, total, total)
		}
	} else {
		build.VBLENDVPS(spare, constant(neutral), last, last)
		combine(last, total, total)
		build.VPERM2F128(operand.U8(1), total, total, swapped)
		combine(swapped, total, total)
	}
	for _, order := range []uint8{0b01_00_11_10, 0b10_11_00_01} {
		combine(apply(build.VPERMILPS, total, operand.U8(order)), total, total)
	}
	return total
}

func pairwise(name string, instruction func(...operand.Op)) {
	eachRow(name, []string{"Out", "A", "B"}, func(r rows) {
		r.eachVector(0, func() { build.VMOVUPS(apply(instruction, loadVector(r.at("A")), r.at("B")), r.at("Out")) })
	})
}

func softmax() {
	eachRow("softmax", []string{"Out", "A"}, func(r rows) {
		largest := r.reduce(build.VMAXPS, -math.MaxFloat32, func() vector { return loadVector(r.at("A")) })
		total := r.reduce(build.VADDPS, 0, func() vector {
			power := exp(1, apply(build.VSUBPS, loadVector(r.at("A")), largest))[0]
			build.VMOVUPS(power, r.at("Out"))
			return power
		})
		share := apply(build.VDIVPS, loadVector(constant(1)), total)
		r.eachVector(0, func() { build.VMOVUPS(apply(build.VMULPS, share, r.at("Out")), r.at("Out")) })
	})
}

func normalise() {
	eachRow("normalise", []string{"Out", "A", "B", "C"}, func(r rows) {
		width := broadcast(r.arguments.Field("Width"))
		build.VCVTDQ2PS(width, width)
		average := func(term func() vector) vector { return apply(build.VDIVPS, r.reduce(build.VADDPS, 0, term), width) }

		mean := average(func() vector { return loadVector(r.at("A")) })
		centred := func() vector { return apply(build.VSUBPS, loadVector(r.at("A")), mean) }
		spread := average(func() vector {
			deviation := centred()
			return apply(build.VMULPS, deviation, deviation)
		})
		build.VSQRTPS(apply(build.VADDPS, spread, broadcast(r.arguments.Field("Epsilon"))), spread)
		scale := apply(build.VDIVPS, loadVector(constant(1)), spread)
		r.eachVector(0, func() {
			scaled := apply(build.VMULPS, centred(), scale)
			build.VFMADD213PS(r.at("C"), loadVector(r.at("B")), scaled)
			build.VMOVUPS(scaled, r.at("Out"))
		})
	})
}
