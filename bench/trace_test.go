package main

import "testing"

func TestOTLPTakesABaseOrAWholeURL(t *testing.T) {
	for text, want := range map[string]string{
		"http://localhost:4318":           "http://localhost:4318/v1/traces",
		"http://localhost:4318/v1/traces": "http://localhost:4318/v1/traces",
		"https://localhost/otlp/":         "https://localhost/otlp/v1/traces",
		"localhost:4318":                  "",
	} {
		var f traceFlags
		if err := f.setEndpoint(text); f.endpoint != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q and error %v, want %q", text, f.endpoint, err, want)
		}
	}
}
