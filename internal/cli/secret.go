package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// trimSecret drops what editors put around a secret.
func trimSecret(data []byte) string {
	return strings.ReplaceAll(strings.TrimSpace(string(withoutBOM(data))), "\r\n", "\n")
}

func readSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	secret := trimSecret(data)
	if err == nil && secret == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret, err
}
