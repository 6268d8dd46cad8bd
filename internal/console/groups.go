package console

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/console/monitor"
)

type groupsPage struct {
	Rows  []groupRow
	Pager pager
}

type groupRow struct {
	kadm.ListedGroup
	// Sample has no verdict if the group is too new.
	Sample monitor.Group
}

// groups has those furthest behind first.
func (v *visit) groups() (any, error) {
	listed, err := v.admin.ListGroups(v.ctx)
	v.tolerate(err)
	var p groupsPage
	sample, wanted := v.monitor.Latest(), v.wanted()
	for name, g := range listed {
		if wanted(name) {
			p.Rows = append(p.Rows, groupRow{g, sample.Groups[name]})
		}
	}
	slices.SortFunc(p.Rows, func(a, b groupRow) int {
		return cmp.Or(cmp.Compare(b.Sample.Lag, a.Sample.Lag), cmp.Compare(a.Group, b.Group))
	})
	p.Rows, p.Pager = paged(v, p.Rows)
	return p, nil
}
