package frontend

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) describeConfigs(request *kmsg.DescribeConfigsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
	for _, resource := range request.Resources {
		described, err := c.describeResource(resource.ResourceType, resource.ResourceName)
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err),
		}
		for _, d := range described {
			if len(resource.ConfigNames) == 0 || slices.Contains(resource.ConfigNames, d.Name) {
				result.Configs = append(result.Configs, configEntry(request, &d))
			}
		}
		response.Resources = append(response.Resources, result)
	}
	return response
}

func configEntry(request *kmsg.DescribeConfigsRequest, d *settings.Description) kmsg.DescribeConfigsResponseResourceConfig {
	entry := kmsg.DescribeConfigsResponseResourceConfig{Name: d.Name, ReadOnly: d.ReadOnly, Source: d.Source, ConfigType: d.Kind}
	if d.Value != "" || d.Kind == kmsg.ConfigTypeList {
		entry.Value = &d.Value
	}
	if request.IncludeDocumentation {
		entry.Documentation = &d.Doc
	}
	if request.IncludeSynonyms {
		for _, origin := range d.Origins {
			entry.ConfigSynonyms = append(entry.ConfigSynonyms,
				kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: origin.Name, Value: &origin.Value, Source: origin.Source})
		}
	}
	return entry
}

func (c *call) describeResource(kind kmsg.ConfigResourceType, name string) ([]settings.Description, error) {
	target, err := settingsTarget(kind, name)
	image := c.node.Image()
	switch err := cmp.Or(c.checkSettings(kind, name), err); {
	case err != nil:
		return nil, err
	case kind == kmsg.ConfigResourceTypeGroupConfig:
		return image.Layers(c.node.ID).Describe(settings.GroupScope, image.Settings[target.Resource], nil), nil
	case kind == kmsg.ConfigResourceTypeTopic && image.Topic(name) == nil:
		return nil, fault.New(kerr.UnknownTopicOrPartition, "topic %s does not exist", name)
	case kind == kmsg.ConfigResourceTypeTopic:
		return c.describeTopic(image.Topic(name)), nil
	case target.Resource == controller.AllBrokers:
		described := settings.Layers{Cluster: image.Settings[controller.AllBrokers]}.Describe(settings.BrokerScope, nil, nil)
		return slices.DeleteFunc(described, func(d settings.Description) bool { return image.Settings[controller.AllBrokers][d.Name] == "" }), nil
	case target.Resource != controller.BrokerResource(c.node.ID):
		return nil, fault.New(kerr.InvalidRequest, "this is broker %d, and only broker %s can describe itself", c.node.ID, name)
	}
	layers, factor := image.Layers(c.node.ID), min(controller.DefaultReplicas, len(image.Brokers))
	layers.Static = c.node.Settings.Given
	return layers.Describe(settings.BrokerScope, nil, settings.Values{
		"default.replication.factor": strconv.Itoa(factor),
		"min.insync.replicas":        strconv.Itoa(controller.DefaultMinISR(factor)),
	}), nil
}

func (c *call) describeTopic(t *controller.Topic) []settings.Description {
	worked := settings.Values{"min.insync.replicas": strconv.Itoa(controller.DefaultMinISR(t.Factor()))}
	return c.node.Image().Layers(c.node.ID).Describe(settings.TopicScope, t.Settings, worked)
}

// settingsTarget translates Kafka's name for something that has settings.
func settingsTarget(kind kmsg.ConfigResourceType, name string) (*controller.AlterSettings, error) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return &controller.AlterSettings{Topic: name}, controller.CheckTopicName(name)
	case kmsg.ConfigResourceTypeGroupConfig:
		if name == "" {
			return nil, fault.New(kerr.InvalidRequest, "a group needs a name")
		}
		return &controller.AlterSettings{Resource: controller.GroupResource(name)}, nil
	case kmsg.ConfigResourceTypeBroker:
		if name == "" {
			return &controller.AlterSettings{Resource: controller.AllBrokers}, nil
		} else if id, err := strconv.ParseInt(name, 10, 32); err == nil && id >= 0 {
			return &controller.AlterSettings{Resource: controller.BrokerResource(int32(id))}, nil
		}
		return nil, fault.New(kerr.InvalidRequest, "%.100q is not a broker's id", name)
	}
	return nil, fault.New(kerr.InvalidRequest, "Troupe has settings only for topics, brokers and groups")
}
