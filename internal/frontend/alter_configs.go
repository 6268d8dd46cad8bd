package frontend

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// alterConfigs is the older form, which replaces all of a resource's settings.
func (c *call) alterConfigs(request *kmsg.AlterConfigsRequest) kmsg.Response {
	resources := make([]kmsg.IncrementalAlterConfigsRequestResource, len(request.Resources))
	for i, resource := range request.Resources {
		resources[i].ResourceType, resources[i].ResourceName = resource.ResourceType, resource.ResourceName
		for _, config := range resource.Configs {
			resources[i].Configs = append(resources[i].Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
		}
	}
	response := request.ResponseKind().(*kmsg.AlterConfigsResponse)
	for _, result := range c.alterSettings(resources, true, request.ValidateOnly) {
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource(result))
	}
	return response
}

func (c *call) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.IncrementalAlterConfigsResponse)
	response.Resources = c.alterSettings(request.Resources, false, request.ValidateOnly)
	return response
}

func (c *call) alterSettings(resources []kmsg.IncrementalAlterConfigsRequestResource, replace, dryRun bool) []kmsg.IncrementalAlterConfigsResponseResource {
	type resourceKey struct {
		kind kmsg.ConfigResourceType
		name string
	}
	key := func(r kmsg.IncrementalAlterConfigsRequestResource) resourceKey {
		return resourceKey{r.ResourceType, r.ResourceName}
	}
	_, twice := distinct(resources, key)
	results := make([]kmsg.IncrementalAlterConfigsResponseResource, len(resources))
	var ch changes
	for i, resource := range resources {
		command, err := settingsTarget(resource.ResourceType, resource.ResourceName)
		if twice[key(resource)] {
			err = errNamedTwice(resource.ResourceName)
		} else if err = cmp.Or(c.checkSettings(resource.ResourceType, resource.ResourceName), err); err == nil {
			command.Replace = replace
			command.Edits, err = editsFrom(resource.Configs)
		}
		if err == nil && resource.ResourceType == kmsg.ConfigResourceTypeGroupConfig {
			err = c.node.Settings.GroupBounds.Check(command.Edits)
		}
		ch.add(controller.Command{AlterSettings: command}, err, func(result controller.Result) {
			results[i] = kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ErrorCode: fault.Code(result.Err), ErrorMessage: fault.Message(result.Err),
			}
		})
	}
	c.apply(&ch, dryRun)
	return results
}

func editsFrom(configs []kmsg.IncrementalAlterConfigsRequestResourceConfig) (edits []settings.Edit, err error) {
	_, twice := distinct(configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) string { return c.Name })
	for _, config := range configs {
		edit := settings.Edit{Name: config.Name, Op: config.Op}
		switch {
		case twice[config.Name]:
			return nil, errNamedTwice(config.Name)
		case config.Op < kmsg.IncrementalAlterConfigOpSet || config.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return nil, fault.New(kerr.InvalidRequest, "operation %d on %.100s is unknown", config.Op, config.Name)
		case config.Value != nil:
			edit.Value = *config.Value
		case config.Op != kmsg.IncrementalAlterConfigOpDelete:
			return nil, fault.New(kerr.InvalidRequest, "setting %.100s has no value", config.Name)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}
