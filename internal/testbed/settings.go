package testbed

import "slices"

// assignments returns the settings as sorted KEY=VALUE strings.
func assignments(settings map[string]string) []string {
	lines := make([]string, 0, len(settings))
	for key, value := range settings {
		lines = append(lines, key+"="+value)
	}
	slices.Sort(lines)
	return lines
}
