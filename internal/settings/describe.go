package settings

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Description is a setting as DescribeConfigs reports it.
type Description struct {
	Name, Value string
	Kind        kmsg.ConfigType
	Doc         string
	ReadOnly    bool
	Source      kmsg.ConfigSource
	// Origins lists every place that gives it a value, strongest first.
	Origins []Origin
}

// Describe reports every setting of a scope in order of name. A topic's or
// group's own values are given; a broker's are all in the layers. Worked holds
// the present values of settings whose default depends on the cluster.
func (l Layers) Describe(scope Scope, own, worked Values) []Description {
	var described []Description
	for _, row := range scope.rows() {
		row.fallback = cmp.Or(worked[row.name], row.fallback)
		d := Description{Name: row.name, Kind: row.kind, Doc: row.doc, Source: kmsg.ConfigSourceDefaultConfig}
		if scope == BrokerScope {
			d.ReadOnly, row.inherits = !row.dynamic, append([]synonym{{row.name, 1}}, row.inherits...)
		} else if value, ok := own[row.name]; ok {
			source := kmsg.ConfigSourceDynamicTopicConfig
			if scope == GroupScope {
				source = kmsg.ConfigSourceGroupConfig
			}
			d.Origins = []Origin{{row.name, value, source}}
		}
		for _, synonym := range row.inherits {
			d.Origins = append(d.Origins, l.origins(synonym.name)...)
		}
		if len(row.inherits) > 0 && row.fallback != "" {
			d.Origins = append(d.Origins, Origin{row.inherits[0].name, row.fallback, kmsg.ConfigSourceDefaultConfig})
		}
		if d.Value = l.lookup(&row, own); len(d.Origins) > 0 {
			d.Source = d.Origins[0].Source
		}
		described = append(described, d)
	}
	slices.SortFunc(described, func(a, b Description) int { return cmp.Compare(a.Name, b.Name) })
	return described
}
