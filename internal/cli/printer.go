package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// printer writes a command's result, for people or as JSON. One struct describes
// both: its json tags, in capitals, are the headings.
type printer struct {
	out  io.Writer
	json bool
}

// show prints a slice of structs as a table. It prints a struct as a list of its
// plain fields, and then a table for each field that is a slice of structs.
func (p *printer) show(result any) error {
	value := reflect.ValueOf(result)
	if p.json {
		if value.Kind() == reflect.Slice && value.IsNil() {
			result = []any{}
		}
		encoder := json.NewEncoder(p.out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	var text strings.Builder
	if isTable(value.Type()) {
		writeTable(&text, value)
	} else {
		writeSections(&text, value)
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, text.String()); err != nil {
		return err
	}
	return table.Flush()
}

// report prints what a command has done: a sentence, or else result as JSON.
func (p *printer) report(result any, format string, args ...any) error {
	if p.json {
		return p.show(result)
	}
	_, err := fmt.Fprintln(p.out, visible(fmt.Sprintf(format, args...)))
	return err
}

func isTable(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct
}

func writeSections(text *strings.Builder, result reflect.Value) {
	var tables strings.Builder
	for field, value := range result.Fields() {
		if !isTable(field.Type) {
			fmt.Fprintf(text, "%s\t%s\n", heading(field), cell(value))
		} else if value.Len() > 0 {
			tables.WriteByte('\n')
			writeTable(&tables, value)
		}
	}
	text.WriteString(tables.String())
}

func writeTable(text *strings.Builder, rows reflect.Value) {
	var cells []string
	for field := range rows.Type().Elem().Fields() {
		cells = append(cells, heading(field))
	}
	fmt.Fprintln(text, strings.Join(cells, "\t"))
	for _, row := range rows.Seq2() {
		for i := range cells {
			cells[i] = cell(row.Field(i))
		}
		fmt.Fprintln(text, strings.Join(cells, "\t"))
	}
}

func heading(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return strings.ToUpper(strings.ReplaceAll(cmp.Or(name, field.Name), "_", "-"))
}

// cell is never empty, so that columns can be cut at spaces.
func cell(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case time.Time:
		return v.Local().Format(time.RFC3339)
	case bool:
		return map[bool]string{true: "yes", false: "no"}[v]
	}
	var text string
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			return cell(value.Elem())
		}
	case reflect.Slice:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = cell(value.Index(i))
		}
		text = strings.Join(items, ",")
	default:
		text = visible(fmt.Sprint(value.Interface()))
	}
	return cmp.Or(text, "-")
}

// byteCount is a number in JSON, and has a unit in a table.
type byteCount int64

func (b byteCount) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(b)), " ", "") }

// list is a slice that is never null in JSON.
type list[T any] []T

func (l list[T]) MarshalJSON() ([]byte, error) { return json.Marshal(append([]T{}, l...)) }

// known is nil for Kafka's -1.
func known[N int32 | int64](n N) *N {
	if n < 0 {
		return nil
	}
	return &n
}

// knownTime is known for a time in Unix milliseconds.
func knownTime(millis int64) *time.Time {
	if millis < 0 {
		return nil
	}
	return new(time.UnixMilli(millis).UTC())
}

// count is "1 topic" or "2 topics".
func count[N int | int16 | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// enumerate is "topic a" or "topics a, b".
func enumerate(noun string, names []string) string {
	if len(names) != 1 {
		noun += "s"
	}
	return noun + " " + strings.Join(names, ", ")
}
