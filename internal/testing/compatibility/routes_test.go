package compatibility

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
)

// listRoutes adds the routes of an OpenAPI document, with their parameters and
// JSON. The servers' own tests hold docs/openapi.yaml to what they really serve.
func listRoutes(t *testing.T, s surface, openAPI string) {
	document, err := openapi3.NewLoader().LoadFromData([]byte(openAPI))
	require.NoError(t, err)
	requests := schemaLister{surface: s, inRequest: true, seen: map[string]bool{}}
	replies := schemaLister{surface: s, seen: map[string]bool{}}
	for route, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			name := method + " " + route
			s.add(name, "route of %v, with the credentials %v", operation.Tags, credentials(operation))

			// A caller breaks when more is required of it, so what is required is one fact.
			var required []string
			for _, reference := range slices.Concat(item.Parameters, operation.Parameters) {
				parameter := reference.Value
				s.add(name+" "+parameter.Name, "%s parameter", parameter.In)
				requests.list(name+" "+parameter.Name, parameter.Schema)
				if parameter.Required && parameter.In != openapi3.ParameterInPath {
					required = append(required, parameter.Name)
				}
			}
			if body := operation.RequestBody; body != nil {
				requests.listContent(name+" body", body.Value.Content)
				if body.Value.Required {
					required = append(required, "body")
				}
			}
			slices.Sort(required)
			s.add(name, "requires %v", required)

			for status, response := range operation.Responses.Map() {
				reply := name + " " + status
				if response.Ref != "" {
					reply = path.Base(response.Ref)
					s.add(name, "answers %s with %s", status, reply)
				} else {
					s.add(name, "answers %s", status)
				}
				replies.listContent(reply, response.Value.Content)
				for header := range response.Value.Headers {
					s.add(reply, "has the header %s", header)
				}
			}
		}
	}
}

func credentials(operation *openapi3.Operation) (schemes []string) {
	if operation.Security != nil {
		for _, requirement := range *operation.Security {
			schemes = slices.AppendSeq(schemes, maps.Keys(requirement))
		}
	}
	slices.Sort(schemes)
	return schemes
}

// A schemaLister adds the JSON of either requests or replies. A schema with a
// name is listed once under that name, and not under each route that uses it.
type schemaLister struct {
	surface
	inRequest bool
	seen      map[string]bool
}

func (l schemaLister) listContent(name string, content openapi3.Content) {
	for mediaType, media := range content {
		l.add(name, "is sent as %s", mediaType)
		l.list(name, media.Schema)
	}
}

func (l schemaLister) list(name string, reference *openapi3.SchemaRef) {
	if reference == nil {
		return
	}
	if reference.Ref != "" {
		schemaName := path.Base(reference.Ref)
		l.add(name, "JSON %s", schemaName)
		if name = schemaName; l.seen[name] {
			return
		}
		l.seen[name] = true
	}
	schema := reference.Value
	for _, typ := range schema.Type.Slice() {
		l.add(name, "JSON %s", strings.TrimSpace(typ+" "+schema.Format))
	}
	for _, value := range schema.Enum {
		l.add(name, "may be %#v", value)
	}
	if schema.Default != nil {
		l.add(name, "defaults to %#v", schema.Default)
	}
	for _, alternative := range slices.Concat(schema.OneOf, schema.AnyOf, schema.AllOf) {
		l.list(name, alternative)
	}
	l.list(name+"[]", schema.Items)
	l.list(name+".NAME", schema.AdditionalProperties.Schema)
	for field, value := range schema.Properties {
		l.list(name+"."+field, value)
	}

	// A request breaks when it must have one more field, and a reply when it may lack one.
	if !l.inRequest {
		for _, field := range schema.Required {
			l.add(name+"."+field, "is in every reply")
		}
	} else if len(schema.Properties) > 0 {
		l.add(name, "requires the fields %v", slices.Sorted(slices.Values(schema.Required)))
	}
}
