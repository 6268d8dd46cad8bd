package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/cli"
	"github.com/troupe-broker/troupe/tests/wire"
)

const root = "../.."

// pages has the text of each page, by its path.
func pages(t *testing.T) map[string]string {
	texts := make(map[string]string)
	for _, glob := range []string{"*.md", "docs/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, glob))
		wire.Check(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			wire.Check(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

func TestEveryCommandAndFlagOnAPageExists(t *testing.T) {
	command := regexp.MustCompile("(?m)(?:^ *|`|[|$] |until )troupe ((?:topic|group|txn|cluster|storage|user|acl) [a-z-]+|[a-z]+)([^\n`|#]*)")
	flag := regexp.MustCompile(` (--[a-z-]+|-[a-zA-Z])\b`)
	for path, text := range pages(t) {
		for _, use := range command.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			var help strings.Builder
			cli.Run(t.Context(), append(strings.Fields(use[1]), "--help"), nil, &help, &help)
			if !strings.Contains(help.String(), "Usage:\n  troupe "+use[1]) {
				t.Errorf("%s: there is no troupe %s", path, use[1])
			}
			for _, name := range flag.FindAllStringSubmatch(use[2], -1) {
				if !regexp.MustCompile(`(?m)^ +(-\w, )?` + name[1] + `[ ,]`).MatchString(help.String()) {
					t.Errorf("%s: troupe %s has no %s", path, use[1], name[1])
				}
			}
		}
	}
}

func TestEveryLinkOnAPageLeadsSomewhere(t *testing.T) {
	all, link := pages(t), regexp.MustCompile(`\]\(([\w./-]*)#?([\w-]*)\)`)
	asAnchors := strings.NewReplacer("# ", "#", " ", "-", ",", "", "`", "", "'", "", ".", "", ":", "")
	for path, text := range all {
		for _, to := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if to[1] != "" {
				target = filepath.Join(filepath.Dir(path), to[1])
			}
			if _, err := os.Stat(target); err != nil || to[2] != "" && !strings.Contains(asAnchors.Replace(strings.ToLower(all[target])), "#"+to[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", path, to[0])
			}
		}
	}
}
