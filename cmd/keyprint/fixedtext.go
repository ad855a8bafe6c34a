package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"keyprint/analysis/datasets"
	"keyprint/analysis/study"
	"keyprint/shared/ellipsoid"
)

type fixedText struct {
	train, test, background string
	method                  ellipsoid.Method
	features                []string
	significance            float64
}

type judgement struct {
	Distance float64 `json:"distance"`
	Accepted bool    `json:"accepted"`
	PValue   float64 `json:"p_value"`
}

func ellipsoidCommand() *cobra.Command {
	var f fixedText
	var asJSON bool
	command := &cobra.Command{
		Use: "ellipsoid --train FILE --test FILE", Short: "Judge typings of a fixed text against the owner's", Args: cobra.NoArgs,
		Example: "  keyprint ellipsoid --train owner.csv --test attempts.csv --json",
		RunE: func(command *cobra.Command, _ []string) error {
			judgements, err := f.judge()
			if err != nil {
				return err
			}
			if asJSON {
				return printLines(command, judgements)
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "row\tdistance\tp-value\taccepted")
			for i, each := range judgements {
				fmt.Fprintf(table, "%d\t%.2f\t%.4f\t%t\n", i+1, each.Distance, each.PValue, each.Accepted)
			}
			return table.Flush()
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.train, "train", "", "the owner's rows, oldest first")
	flags.StringVar(&f.test, "test", "", "the rows to judge")
	flags.StringVar(&f.background, "background", "", "other people's rows, for the default method")
	flags.StringVar((*string)(&f.method), "method", "", "raw, log, boxcox or multi-boxcox in place of the default")
	flags.StringSliceVar(&f.features, "features", nil, "the columns to use (default all timing columns)")
	flags.Float64Var(&f.significance, "significance", 0, "the share of the owner's rows to reject (default 0.05, or 0.005 with --method)")
	flags.BoolVar(&asJSON, "json", false, "print a JSON line for each row")
	return command
}

func (f *fixedText) judge() (judgements []judgement, err error) {
	if f.train == "" || f.test == "" {
		return nil, errors.New("give --train and --test")
	}
	if !(f.significance >= 0 && f.significance < 1) {
		return nil, errors.New("--significance must be between 0 and 1")
	}
	var rows [3][][]float64
	for i, path := range []string{f.train, f.test, f.background} {
		if path == "" {
			continue
		}
		table, err := datasets.ReadFixedText(path, f.features)
		if err != nil {
			return nil, err
		}
		rows[i], f.features = table.Rows, table.Features
	}
	model, usual, err := ellipsoid.Choose(f.method, rows[0], rows[2])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.train, err)
	}
	for _, row := range rows[1] {
		distance := model.Distance(row)
		pValue := model.PValue(distance)
		judgements = append(judgements, judgement{distance, pValue >= cmp.Or(f.significance, usual), pValue})
	}
	return judgements, nil
}

func studyCommand() *cobra.Command {
	var owner, impostor, picture string
	var features []string
	var asJSON bool
	command := &cobra.Command{
		Use: "study FILE", Short: "Redo the prediction-ellipsoid paper on the CMU benchmark", Args: cobra.ExactArgs(1),
		Example: "  keyprint study --picture ellipses.png DSL-StrongPasswordData.csv",
		RunE: func(command *cobra.Command, paths []string) error {
			table, err := datasets.ReadFixedText(paths[0], features)
			if err != nil {
				return err
			}
			result, err := study.Run(table, owner, impostor)
			if err != nil {
				return fmt.Errorf("%s: %w", paths[0], err)
			}
			if picture != "" {
				var image bytes.Buffer
				if err := result.WritePicture(&image); err != nil {
					return err
				}
				if err := os.WriteFile(picture, image.Bytes(), 0o666); err != nil {
					return err
				}
			}
			return show(command, asJSON, result)
		},
	}
	flags := command.Flags()
	flags.StringVar(&owner, "owner", study.Owner, "the subject to recognise")
	flags.StringVar(&impostor, "impostor", study.Impostor, "the subject to reject")
	flags.StringSliceVar(&features, "features", study.Features, "the columns to use")
	flags.StringVar(&picture, "picture", "", "a PNG `file` to draw the ellipses in")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
