package console

import (
	"strconv"
	"strings"
)

// pager is the part of a long list that a page shows. Positions count from 1.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

func paged[T any](v *visit, rows []T) ([]T, pager) {
	number, _ := strconv.Atoi(v.Query("page")) // Nonsense means the first.
	number = max(1, min(number, (len(rows)+rowsPerPage-1)/rowsPerPage))
	p := pager{First: (number-1)*rowsPerPage + 1, Last: min(number*rowsPerPage, len(rows)), Total: len(rows)}
	if number > 1 {
		p.Previous = v.With("page", number-1)
	}
	if p.Last < p.Total {
		p.Next = v.With("page", number+1)
	}
	return rows[p.First-1 : p.Last], p
}

// wanted returns the test that the page's search box sets for names.
func (v *visit) wanted() func(name string) bool {
	part := strings.ToLower(strings.TrimSpace(v.Query("q")))
	return func(name string) bool { return strings.Contains(strings.ToLower(name), part) }
}
