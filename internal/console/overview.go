package console

import (
	"net"
	"strconv"

	"github.com/troupe-broker/troupe/internal/console/monitor"
	"github.com/troupe-broker/troupe/partitions/controller"
)

const maxAlertsShown = 10

type overviewPage struct {
	Health         monitor.Health
	ClusterID      string
	Topics, Groups int
	Alerts         []monitor.Alert
	MoreAlerts     int
	Charts         []chart
	Nodes          []nodeRow
}

type nodeRow struct {
	*controller.Broker
	Address      string
	IsController bool
	// Sample is nil if the node is down, or has yet to answer.
	Sample *monitor.Node
}

func (v *visit) overview() (any, error) {
	if err := v.mayDescribeCluster(); err != nil {
		return nil, err
	}
	node, sample := v.node.Actors(), v.monitor.Latest()
	image, alerts := node.Image(), sample.Firing()
	shown := min(len(alerts), maxAlertsShown)
	p := overviewPage{
		Health: monitor.CheckHealth(node), ClusterID: image.ClusterID, Groups: len(sample.Groups),
		Alerts: alerts[:shown], MoreAlerts: len(alerts) - shown,
		Charts: []chart{
			v.chart("Throughput", rate, plot{monitor.BytesIn, "in"}, plot{monitor.BytesOut, "out"}),
			v.chart("Produce latency", latency, plot{monitor.Latency, "99th percentile"}),
			v.chart("Consumer lag", records, plot{monitor.Lag, "records, all groups"}),
			v.chart("Disk", percent, plot{monitor.Disk, "used on the fullest node"}),
		},
	}
	for _, t := range image.Topics {
		if !controller.IsInternal(t.Name) {
			p.Topics++
		}
	}
	for _, b := range image.SortedBrokers() {
		row := nodeRow{Broker: b, IsController: b.ID == node.ControllerID()}
		if len(b.Endpoints) > 0 {
			row.Address = net.JoinHostPort(b.Endpoints[0].Host, strconv.Itoa(int(b.Endpoints[0].Port)))
		}
		if !b.Fenced {
			row.Sample = sample.Nodes[b.ID]
		}
		p.Nodes = append(p.Nodes, row)
	}
	return p, nil
}
