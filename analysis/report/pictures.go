package report

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"keyprint/analysis/eval"
)

// Okabe and Ito's colours, which most colour-blind readers can tell apart.
var palette = []color.Color{
	color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}, color.RGBA{0, 158, 115, 255}, color.RGBA{204, 121, 167, 255},
	color.RGBA{230, 159, 0, 255}, color.RGBA{86, 180, 233, 255}, color.RGBA{40, 40, 40, 255},
}

type drawing struct {
	*plot.Plot
	title, caption string
	series         int
}

func newDrawing(title, x, y, caption string) *drawing {
	d := &drawing{Plot: plot.New(), title: title, caption: caption}
	d.X.Label.Text, d.Y.Label.Text, d.Legend.Top, d.Legend.Padding = x, y, true, 4
	for _, style := range []*text.Style{&d.X.Label.TextStyle, &d.Y.Label.TextStyle, &d.X.Tick.Label, &d.Y.Tick.Label, &d.Legend.TextStyle} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{225}, color.Gray{225}
	d.Add(grid)
	return d
}

func (d *drawing) line(name string, points plotter.XYs, step plotter.StepKind) error {
	line, err := plotter.NewLine(points)
	if err != nil {
		return err
	}
	line.Color, line.Width, line.StepStyle, d.series = palette[d.series], 1.6, step, d.series+1
	if d.Add(line); name != "" {
		d.Legend.Add(name, line)
	}
	return nil
}

func (d *drawing) image() (template.URL, error) {
	var svg bytes.Buffer
	canvas, err := d.WriterTo(15*vg.Centimeter, 10*vg.Centimeter, "svg")
	if err == nil {
		_, err = canvas.WriteTo(&svg)
	}
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes())), err
}

// span is from the least score to where nearly all impostors lie below.
func span(people []*eval.Scores) (from, to float64) {
	var highs []float64
	from = math.Inf(1)
	for _, person := range people {
		for _, scores := range [][]float64{person.Genuine, person.Impostor} {
			if len(scores) > 0 {
				from, highs = min(from, scores[0]), append(highs, scores[len(scores)-1])
			}
		}
	}
	slices.Sort(highs)
	return from, max(highs[len(highs)*9/10], from+1e-3)
}

func tradeOff(detail eval.Detail) (*drawing, error) {
	const steps, least, most = 400, 0.1, 50
	if len(detail.Curves) == 0 {
		return nil, nil
	}
	d := newDrawing("Detection error trade-off", "impostors accepted, %", "owners rejected, %",
		"Each point is one threshold for everyone, with the other people as impostors. Nearer the lower left is better.")
	deviate := func(percent float64) float64 {
		return distuv.UnitNormal.Quantile(max(least/10, min(percent, 99)) / 100)
	}
	for _, curve := range detail.Curves {
		var points plotter.XYs
		from, to := span(curve.People)
		for i := range steps + 1 {
			// Closer together at first, where a long-tailed distance has its owners.
			accepts, rejects := eval.Rates(curve.People, from+(to-from)*math.Pow(float64(i)/steps, 2))
			points = append(points, plotter.XY{X: deviate(accepts), Y: deviate(rejects)})
		}
		if err := d.line(curve.Name, points, plotter.NoStep); err != nil {
			return nil, err
		}
	}
	var ticks plot.ConstantTicks
	for _, percent := range []float64{least, 0.5, 1, 2, 5, 10, 20, most} {
		ticks = append(ticks, plot.Tick{Value: deviate(percent), Label: fmt.Sprint(percent)})
	}
	for _, axis := range []*plot.Axis{&d.X, &d.Y} {
		axis.Min, axis.Max, axis.Tick.Marker = deviate(least), deviate(most), ticks
	}
	return d, nil
}

func distances(detail eval.Detail) (*drawing, error) {
	const bins = 50
	if len(detail.Curves) == 0 {
		return nil, nil
	}
	curve := detail.Curves[0]
	d := newDrawing("Distances", "distance from the enrolment", "share of trials, %", "For "+curve.Name+". The less the two overlap, the sooner a decision.")
	from, to := span(curve.People)
	var owners, impostors plotter.XYs
	for i := range bins {
		left := from + (to-from)*float64(i)/bins
		acceptsBefore, rejectsBefore := eval.Rates(curve.People, left)
		accepts, rejects := eval.Rates(curve.People, left+(to-from)/bins)
		owners, impostors = append(owners, plotter.XY{X: left, Y: rejectsBefore - rejects}), append(impostors, plotter.XY{X: left, Y: accepts - acceptsBefore})
	}
	d.Y.Max = 1.2 * max(slices.MaxFunc(owners, byY).Y, slices.MaxFunc(impostors, byY).Y) // Room for the legend.
	return d, cmp.Or(d.line("owners", owners, plotter.PostStep), d.line("impostors", impostors, plotter.PostStep))
}

func byY(a, b plotter.XY) int { return cmp.Compare(a.Y, b.Y) }

func detection(detail eval.Detail) (*drawing, error) {
	if len(detail.KeysUntilCaught) == 0 {
		return nil, nil
	}
	d := newDrawing("Keys until detection", "keys since the typing changed", "reached high, %", fmt.Sprintf("Of %d episodes.", len(detail.KeysUntilCaught)))
	sorted, points := slices.Sorted(slices.Values(detail.KeysUntilCaught)), plotter.XYs{}
	for keys := 0.0; keys <= eval.SessionKeys; keys += 10 {
		points = append(points, plotter.XY{X: keys, Y: 100 * stat.CDF(keys, stat.Empirical, sorted, nil)})
	}
	d.Y.Min, d.Y.Max = 0, 100
	return d, d.line("", points, plotter.PostStep)
}

func embeddingMap(detail eval.Detail) (*drawing, error) {
	const windows = 40
	var people [][][]float32
	for i := range min(len(detail.Embeddings), len(palette)) {
		own := detail.Embeddings[i*len(detail.Embeddings)/min(len(detail.Embeddings), len(palette))]
		people = append(people, own[:min(len(own), windows)])
	}
	all := slices.Concat(people...)
	if len(all) < 3 || len(all[0]) < 2 {
		return nil, nil
	}
	embeddings := mat.NewDense(len(all), len(all[0]), nil)
	embeddings.Apply(func(row, column int, _ float64) float64 { return float64(all[row][column]) }, embeddings)
	var components stat.PC
	if !components.PrincipalComponents(embeddings, nil) {
		return nil, nil
	}
	var axes, placed mat.Dense
	components.VectorsTo(&axes)
	placed.Mul(embeddings, axes.Slice(0, len(all[0]), 0, 2))
	d := newDrawing("A map of embeddings", "first principal component", "second",
		fmt.Sprintf("A mark is a window, and a colour one of %d people taken evenly from the list. Two dimensions hide much of what parts them.", len(people)))
	row := 0
	for i, own := range people {
		points := make(plotter.XYs, len(own))
		for j := range points {
			points[j], row = plotter.XY{X: placed.At(row, 0), Y: placed.At(row, 1)}, row+1
		}
		marks, err := plotter.NewScatter(points)
		if err != nil {
			return nil, err
		}
		marks.Color, marks.Shape, marks.Radius = palette[i], plotutil.Shape(i), 2.5
		d.Add(marks)
	}
	return d, nil
}
