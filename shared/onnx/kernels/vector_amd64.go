package kernels

import (
	"golang.org/x/sys/cpu"
)

//go:generate go run ./generate -out avx2_amd64.s -stubs avx2_amd64.go -pkg kernels

const (
	lanes      = 8
	panelWidth = 2 * lanes
	tallest    = 6
	// A product of one or two rows keeps the multipliers busy only with this many sums under way.
	wideSums = 8
)

// A tile computes `times` blocks of rows, one below the other, for one strip of columns.
type tile func(p *Product, out, start, left, right *float32, times int)

var (
	panelTiles = [...]tile{1: tile1x2, tile2x2, tile3x2, tile4x2, tile5x2, tile6x2}
	edgeTiles  = [...]tile{1: tile1x1, tile2x1, tile3x1, tile4x1, tile5x1, tile6x1}
	wideTiles  = [...]tile{1: tile1x8, tile2x4}
)

func vectorSets() []*Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return []*Set{{
		Name: "avx2", Lanes: lanes, panel: panelWidth,
		Multiply: multiplyInTiles, Transpose: transposeInBlocks,
		Add: addAVX2, Sub: subAVX2, Mul: mulAVX2, Div: divAVX2, Max: maxAVX2, Min: minAVX2,
		Sigmoid: sigmoidAVX2, Tanh: tanhAVX2, Softmax: softmaxAVX2, Normalise: normaliseAVX2, Cell: cellAVX2,
	}}
}

// multiplyInTiles adds each element's terms in the same order whichever tile holds it, so a row's
// result does not depend on the rows beside it.
func multiplyInTiles(p *Product) {
	// Heights that differ by at most one, since a tile of one or two rows runs at half speed.
	blocks := (p.M + tallest - 1) / tallest
	height, taller := p.M/blocks, p.M%blocks
	for column := 0; column < p.N; {
		tiles, width, right := panelTiles[:], panelWidth, column
		switch remaining := p.N - column; {
		case !p.Packed && p.M < len(wideTiles) && remaining >= wideSums/p.M*lanes:
			tiles, width = wideTiles[:], wideSums/p.M*lanes
		case remaining <= lanes:
			tiles, width = edgeTiles[:], lanes
		}
		if p.Packed {
			right *= p.K
		}
		run := func(row, height, times int) {
			tiles[height](p, &p.Out.Data[row*p.Out.Stride+column], &p.Start.Data[row*p.Start.Stride+column],
				&p.Left.Data[row*p.Left.Stride], &p.Right.Data[right], times)
		}
		if taller > 0 {
			run(0, height+1, taller)
		}
		run(taller*(height+1), height, blocks-taller)
		column += width
	}
}

// transposeInBlocks lets the last block of each direction overlap the one before it.
func transposeInBlocks(m *Map) {
	if m.Count < lanes || m.Width < lanes {
		transpose(m)
		return
	}
	for top := 0; top < m.Count; top += lanes {
		for left := 0; left < m.Width; left += lanes {
			row, column := min(top, m.Count-lanes), min(left, m.Width-lanes)
			transposeBlock(&m.Out.Data[column*m.Out.Stride+row], m.Out.Stride, &m.A.Data[row*m.A.Stride+column], m.A.Stride)
		}
	}
}
