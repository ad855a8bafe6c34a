package study

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"keyprint/shared/ellipsoid"
)

// WriteTable prints the study for people.
func (s *Study) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Mardia, %s\tskewness\tlimit\tkurtosis\tlimit\n", s.Owner)
	for i, m := range []ellipsoid.Mardia{s.Raw, s.Transformed} {
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.2f\n", []string{"raw", "multi-boxcox"}[i], m.Skewness, m.SkewnessLimit, m.Kurtosis, m.KurtosisLimit)
	}
	fmt.Fprint(table, "\nfeature\tlambda\n")
	for i, lambda := range s.Lambdas {
		fmt.Fprintf(table, "%s\t%.4f\n", s.Features[i], lambda)
	}
	fmt.Fprint(table, "\noutlier\trow\tdistance\n")
	for i, outlier := range s.Outliers {
		fmt.Fprintf(table, "%d\t%d\t%.2f\n", i+1, outlier.Row, outlier.Distance)
	}
	for i, models := range [][]Metrics{s.Models, s.Everyone} {
		title := []string{s.Owner + " against " + s.Impostor, fmt.Sprintf("all %d subjects", s.Subjects)}[i]
		fmt.Fprintf(table, "\n%s\taccuracy\tspecificity\tprecision\trecall\tF1\n", title)
		for _, m := range models {
			fmt.Fprintf(table, "%s\t%.4f\t%.4f\t%.4f\t%.4f\t%.4f\n", m.Method, m.Accuracy, m.Specificity, m.Precision, m.Recall, m.F1)
		}
	}
	return table.Flush()
}

// WritePicture draws, as a PNG, the ellipsoid's shadow before and after the joint transformation, on
// the two features that best tell the pair apart.
func (s *Study) WritePicture(out io.Writer) error {
	if len(s.Features) < 2 {
		return errors.New("a picture needs two features")
	}
	telling := s.byDifference()
	var panels []*plot.Plot
	for _, method := range []ellipsoid.Method{ellipsoid.Raw, ellipsoid.MultiBoxCox} {
		panel, err := s.panel(method, telling[0], telling[1])
		if err != nil {
			return err
		}
		panels = append(panels, panel)
	}
	image := vgimg.New(26*vg.Centimeter, 11*vg.Centimeter)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: vg.Centimeter, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: 6}
	for i, canvas := range plot.Align([][]*plot.Plot{panels}, tiles, draw.New(image))[0] {
		panels[i].Draw(canvas)
	}
	_, err := vgimg.PngCanvas{Canvas: image}.WriteTo(out)
	return err
}

// byDifference orders the features by how seldom an impostor's value lies among the owner's.
func (s *Study) byDifference() []int {
	likeness, order := make([]float64, len(s.Features)), make([]int, len(s.Features))
	for feature := range likeness {
		sorted := func(rows [][]float64) (values []float64) {
			for _, row := range rows {
				values = append(values, row[feature])
			}
			slices.Sort(values)
			return values
		}
		likeness[feature] = -stat.KolmogorovSmirnov(sorted(s.kept), nil, sorted(s.impostorRows), nil)
	}
	floats.Argsort(likeness, order)
	return order
}

func (s *Study) panel(method ellipsoid.Method, across, up int) (*plot.Plot, error) {
	model, err := ellipsoid.Fit(s.kept, method)
	if err != nil {
		return nil, err
	}
	panel := plot.New()
	panel.Title.Text, panel.X.Label.Text, panel.Y.Label.Text, panel.Legend.Top = string(method), s.Features[across], s.Features[up], true
	for i, rows := range [][][]float64{s.impostorRows, s.kept} {
		transformed, points := model.Transform(rows), make(plotter.XYs, len(rows))
		for row := range points {
			points[row] = plotter.XY{X: transformed.At(row, across), Y: transformed.At(row, up)}
		}
		scatter, err := plotter.NewScatter(points)
		if err != nil {
			return nil, err
		}
		scatter.GlyphStyle = draw.GlyphStyle{Radius: 1.5, Shape: draw.CircleGlyph{}, Color: []color.NRGBA{{213, 94, 0, 160}, {0, 114, 178, 160}}[i]}
		panel.Add(scatter)
		panel.Legend.Add([]string{s.Impostor, s.Owner}[i], scatter)
	}
	own := model.Transform(s.kept)
	outline, err := plotter.NewLine(shadow(mat.Col(nil, across, own), mat.Col(nil, up, own), len(s.Features)))
	panel.Add(outline)
	return panel, err
}

func shadow(xs, ys []float64, features int) (outline plotter.XYs) {
	const points = 120
	radius := math.Sqrt(distuv.ChiSquared{K: float64(features)}.Quantile(1 - significance))
	xMean, xDeviation := stat.MeanStdDev(xs, nil)
	yMean, yDeviation := stat.MeanStdDev(ys, nil)
	phase := math.Acos(stat.Correlation(xs, ys, nil))
	for i := range points + 1 {
		angle := 2 * math.Pi * float64(i) / points
		outline = append(outline, plotter.XY{X: xMean + radius*xDeviation*math.Cos(angle), Y: yMean + radius*yDeviation*math.Cos(angle+phase)})
	}
	return outline
}
