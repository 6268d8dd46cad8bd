// Package settings is the one table of what can be configured, under Kafka's
// names. It feeds validation, the configuration APIs and the manual.
package settings

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Values are settings as text, by name.
type Values = map[string]string

// setting is one row of a table. It is bound to the field that it fills.
type setting struct {
	name     string
	kind     kmsg.ConfigType
	fallback string
	doc      string
	// set parses a value into the field. It is nil if the setting has no effect.
	set func(text string) error
	// inherits names the broker settings that give a topic's or a group's
	// default, strongest first.
	inherits []synonym
	// dynamic is set for a broker setting that can change while it runs.
	dynamic bool
}

// synonym is a broker setting, in units of scale times the row's own.
type synonym struct {
	name  string
	scale int64
}

const (
	minutes = 60_000
	hours   = 60 * minutes
)

func (s setting) from(name string) setting { return s.scaledFrom(name, 1) }

func (s setting) scaledFrom(name string, scale int64) setting {
	s.inherits = append(s.inherits, synonym{name, scale})
	return s
}

func (s setting) changeable() setting {
	s.dynamic = true
	return s
}

func (s synonym) convert(text string) string {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if s.scale == 1 || err != nil || n < 0 {
		return text
	}
	return strconv.FormatInt(n*s.scale, 10)
}

// parse fills the field. The error names the setting as the user wrote it.
func (s *setting) parse(name, text string) error {
	if s.set == nil {
		return nil
	}
	if err := s.set(strings.TrimSpace(text)); err != nil {
		return fmt.Errorf("setting %s: %.100q %w", name, text, err)
	}
	return nil
}

func number[N int16 | int32 | int64](field *N, name string, fallback, least N, doc string) setting {
	kind, bits := kmsg.ConfigTypeLong, 64
	switch any(fallback).(type) {
	case int16:
		kind, bits = kmsg.ConfigTypeShort, 16
	case int32:
		kind, bits = kmsg.ConfigTypeInt, 32
	}
	return setting{name: name, kind: kind, fallback: strconv.FormatInt(int64(fallback), 10), doc: doc, set: func(text string) error {
		n, err := strconv.ParseInt(text, 10, bits)
		if *field = N(n); err != nil || *field < least {
			return fmt.Errorf("is not a %d-bit whole number of at least %d", bits, least)
		}
		return nil
	}}
}

// optional is a number whose default depends on the cluster. Unset, it is -1.
func optional[N int16 | int32](field *N, name string, least N, doc string) setting {
	s := number(field, name, least, least, doc)
	parse := s.set
	s.fallback, s.set = "", func(text string) error {
		if *field = -1; text == "" {
			return nil
		}
		return parse(text)
	}
	return s
}

// duration is a whole number of units. One too long to represent is forever.
func duration(field *time.Duration, name string, unit time.Duration, fallback, least int64, doc string) setting {
	var units int64
	s := number(&units, name, fallback, least, doc)
	parse := s.set
	s.set = func(text string) error {
		err := parse(text)
		*field = time.Duration(min(units, math.MaxInt64/4/int64(unit))) * unit
		return err
	}
	return s
}

func millis(field *time.Duration, name string, fallback, least int64, doc string) setting {
	return duration(field, name, time.Millisecond, fallback, least, doc)
}

func boolean(field *bool, name string, fallback bool, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeBoolean, fallback: strconv.FormatBool(fallback), doc: doc, set: func(text string) error {
		if *field = strings.EqualFold(text, "true"); !*field && !strings.EqualFold(text, "false") {
			return errors.New("is neither true nor false")
		}
		return nil
	}}
}

func ratio(field *float64, name, fallback, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeDouble, fallback: fallback, doc: doc, set: func(text string) (err error) {
		if *field, err = strconv.ParseFloat(text, 64); err != nil || !(*field >= 0 && *field <= 1) {
			return errors.New("is not a number from 0 to 1")
		}
		return nil
	}}
}

func text(field *string, name, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeString, doc: doc, set: func(text string) error {
		*field = text
		return nil
	}}
}

// choice passes the index of the chosen option to set. The first is the default.
func choice(set func(int), name string, options []string, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeString, fallback: options[0], doc: doc, set: func(text string) error {
		i := slices.Index(options, text)
		if i < 0 {
			return fmt.Errorf("is not one of %s", strings.Join(options, ", "))
		}
		set(i)
		return nil
	}}
}

func list(set func([]string) error, name, fallback, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeList, fallback: fallback, doc: doc, set: func(text string) error { return set(splitList(text)) }}
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// fixed is a Kafka feature that Troupe does not let be switched.
func fixed(name, only, doc string) setting {
	return setting{name: name, kind: kmsg.ConfigTypeBoolean, fallback: only, doc: doc, set: func(text string) error {
		if !strings.EqualFold(text, only) {
			return fmt.Errorf("is not supported, only %s", only)
		}
		return nil
	}}
}

// inert is a Kafka tuning setting that means nothing here.
func inert(name string, kind kmsg.ConfigType, fallback string) setting {
	return setting{name: name, kind: kind, fallback: fallback, doc: "Has no effect in Troupe."}
}

func find(table []setting, name string) *setting {
	for i := range table {
		if table[i].name == name {
			return &table[i]
		}
	}
	return nil
}
