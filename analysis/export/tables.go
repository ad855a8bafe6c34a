package export

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	segmentjson "github.com/segmentio/encoding/json"
)

// Formats are those that Table writes.
var Formats = []string{"csv", "jsonl", "parquet"}

const (
	rowsAtOnce   = 1024
	rowGroupRows = 1 << 18
)

// Table writes the rows that produce gives it. A row is a flat struct with json and parquet tags.
func Table[Row any](out io.Writer, format string, produce func(write func(Row) error) error) error {
	buffered := bufio.NewWriterSize(out, 1<<16)
	var err error
	switch format {
	case "csv":
		err = writeCSV(buffered, produce)
	case "jsonl":
		encoder := segmentjson.NewEncoder(buffered)
		err = produce(func(row Row) error { return encoder.Encode(&row) })
	default:
		err = writeParquet(buffered, produce)
	}
	return cmp.Or(err, buffered.Flush())
}

func writeParquet[Row any](out io.Writer, produce func(func(Row) error) error) error {
	file := parquet.NewGenericWriter[Row](out, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowGroupRows))
	var waiting []Row
	flush := func() error {
		_, err := file.Write(waiting)
		waiting = waiting[:0]
		return err
	}
	err := produce(func(row Row) error {
		if waiting = append(waiting, row); len(waiting) < rowsAtOnce {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return cmp.Or(flush(), file.Close())
}

func writeCSV[Row any](out io.Writer, produce func(func(Row) error) error) error {
	columns := slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Row]()), func(field reflect.StructField) bool { return field.Anonymous })
	table, cells := csv.NewWriter(out), make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.Tag.Get("json")
	}
	_ = table.Write(cells) // Error reports it.
	err := produce(func(row Row) error {
		fields := reflect.ValueOf(&row).Elem()
		for i, column := range columns {
			cells[i] = cell(fields.FieldByIndex(column.Index))
		}
		return table.Write(cells)
	})
	table.Flush()
	return cmp.Or(err, table.Error())
}

func cell(field reflect.Value) string {
	switch value := field.Addr().Interface().(type) {
	case *string:
		// A spreadsheet would run it, also after leading space.
		if trimmed := strings.TrimSpace(*value); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
			return "'" + *value
		}
		return *value
	case *float32, *float64:
		return strconv.FormatFloat(field.Float(), 'f', -1, field.Type().Bits())
	case *bool:
		return strconv.FormatBool(*value)
	case *time.Time:
		return value.Format("2006-01-02T15:04:05.000Z07:00")
	}
	return fmt.Sprint(field)
}
