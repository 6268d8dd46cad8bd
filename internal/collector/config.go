package collector

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Config says what to collect, and where it goes. It is also the layout of the
// configuration file.
type Config struct {
	Sources      []Source      `yaml:"sources"`
	Interceptors []Interceptor `yaml:"interceptors"`
	Routes       []Route       `yaml:"routes"`
	// Topic takes the lines that no route matches.
	Topic string `yaml:"topic"`
	// StateDir holds the id under which the cluster keeps the positions in files.
	StateDir    string `yaml:"state-dir"`
	Compression string `yaml:"compression"`
	// Once stops the reading of files at their present ends.
	Once bool `yaml:"once"`
}

// Source has exactly one field set.
type Source struct {
	// Tail is a glob of files.
	Tail string `yaml:"tail"`
	// TCP is a port on loopback, or HOST:PORT.
	TCP string `yaml:"tcp"`
	// Exec is a command for the system's shell.
	Exec  string `yaml:"exec"`
	Stdin bool   `yaml:"stdin"`
}

// Interceptor has exactly one field set.
type Interceptor struct {
	// Add names a header to add: timestamp, host or source.
	Add string `yaml:"add"`
	// Header is KEY=VALUE.
	Header string `yaml:"header"`
	// Include and Exclude keep or drop the lines that match.
	Include string `yaml:"include"`
	Exclude string `yaml:"exclude"`
	// JoinLines appends each line that matches to the one before.
	JoinLines string `yaml:"join-lines"`
}

// Route sends the lines that match a regular expression to a topic.
type Route struct {
	Match string `yaml:"match"`
	Topic string `yaml:"topic"`
}

// ParseConfig reads a configuration file, and refuses keys that it does not know.
func ParseConfig(data []byte) (config Config, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err = decoder.Decode(&config); errors.Is(err, io.EOF) {
		err = errors.New("it is empty")
	} else if err == nil && !errors.Is(decoder.Decode(new(yaml.Node)), io.EOF) {
		err = errors.New("it holds more than one document")
	}
	return config, err
}

func (c Config) check() error {
	if len(c.Sources) == 0 {
		return errors.New("nothing to collect: give --tail, --tcp, --exec or --stdin")
	} else if c.Topic == "" {
		return errors.New("give --topic, for the lines that no route matches")
	}
	for i, s := range c.Sources {
		if !exactlyOne(s.Tail != "", s.TCP != "", s.Exec != "", s.Stdin) {
			return fmt.Errorf("source %d must have exactly one of tail, tcp, exec and stdin", i+1)
		} else if s.Stdin && slices.Contains(c.Sources[:i], s) {
			return errors.New("standard input can be read only once")
		} else if _, err := filepath.Glob(s.Tail); err != nil {
			return fmt.Errorf("tail %q: %w", s.Tail, err)
		}
	}
	for i, x := range c.Interceptors {
		if !exactlyOne(x.Add != "", x.Header != "", x.Include != "", x.Exclude != "", x.JoinLines != "") {
			return fmt.Errorf("interceptor %d must have exactly one of add, header, include, exclude and join-lines", i+1)
		}
	}
	for i, r := range c.Routes {
		if r.Match == "" || r.Topic == "" {
			return fmt.Errorf("route %d needs both an expression to match and a topic", i+1)
		}
	}
	return nil
}

func exactlyOne(given ...bool) bool {
	first := slices.Index(given, true)
	return first >= 0 && !slices.Contains(given[first+1:], true)
}
