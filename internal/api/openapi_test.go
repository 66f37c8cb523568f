package api

import (
	"encoding"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"hubkeeper/internal/files"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

// The file is derived from the route table and the JSON types. An end-to-end test holds real responses to it.
func TestTheOpenAPIFileDescribesEveryRoute(t *testing.T) {
	const path = "../../docs/openapi.json"
	described := describe(t)
	require.NoError(t, openapi3.NewLoader().ResolveRefsIn(described, nil))
	require.NoError(t, described.Validate(t.Context()))
	want, err := json.Marshal(described, jsontext.WithIndent("  "))
	require.NoError(t, err)
	if want = append(want, '\n'); *update {
		require.NoError(t, os.WriteFile(path, want, 0o644))
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), string(have), "run `go test ./internal/api -run OpenAPI -update`")
}

func describe(t *testing.T) *openapi3.T {
	doc := &openapi3.T{
		OpenAPI: "3.0.3", Paths: openapi3.NewPaths(), Security: openapi3.SecurityRequirements{{"token": {}}},
		Info: &openapi3.Info{Title: "hubkeeper", Version: "1", Description: "Fields may be added to any response. Limits and errors are in api.md."},
		Components: &openapi3.Components{
			Schemas: openapi3.Schemas{},
			SecuritySchemes: openapi3.SecuritySchemes{"token": {Value: &openapi3.SecurityScheme{
				Type: "http", Scheme: "bearer", Description: "The API token. The read-only token is good for GET alone.",
			}}},
		},
	}
	known, routes := schemas(doc.Components.Schemas), (&Server{}).routes()
	require.Len(t, operations, len(routes))
	for _, route := range routes {
		about, found := operations[route.method+" "+route.path]
		require.True(t, found, "operations lacks %s %s", route.method, route.path)
		op := &openapi3.Operation{OperationID: about.id, Summary: about.summary, Responses: openapi3.NewResponses()}
		if route.open {
			op.Security = &openapi3.SecurityRequirements{}
		}
		for _, name := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(route.path, -1) {
			op.AddParameter(parameter(t, name[1], openapi3.NewPathParameter(name[1])))
		}
		for name := range strings.FieldsSeq(about.query) {
			op.AddParameter(parameter(t, name, openapi3.NewQueryParameter(name).WithRequired(name == "q")))
		}
		if about.takes != nil {
			op.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(true).WithContent(known.content(about.takes, false))}
		}
		var result openapi3.Content
		if about.returns == nil {
			op.AddResponse(101, openapi3.NewResponse().WithDescription("Upgraded"))
		} else {
			result = known.content(about.returns, true)
			op.AddResponse(200, openapi3.NewResponse().WithDescription("Done").WithContent(result))
		}
		if about.id == "postMessage" {
			op.AddParameter(parameter(t, "Idempotency-Key", openapi3.NewHeaderParameter("Idempotency-Key")))
			op.RequestBody.Value.Content["multipart/form-data"] = known.messageForm()
			op.AddResponse(202, openapi3.NewResponse().WithDescription("Accepted, and not ended yet").WithContent(result))
		}
		op.AddResponse(0, openapi3.NewResponse().WithDescription("An error that names its cause").WithContent(known.content(Problem{}, true)))
		doc.AddOperation(route.path, route.method, op)
	}
	return doc
}

func parameter(t *testing.T, name string, p *openapi3.Parameter) *openapi3.Parameter {
	about, found := parameters[name]
	require.True(t, found, "parameters lacks %s", name)
	return p.WithDescription(about[1]).WithSchema(&openapi3.Schema{Type: &openapi3.Types{about[0]}})
}

// schemas are the named ones.
type schemas openapi3.Schemas

// content takes a Go value, or the media type of a body that is not JSON.
func (s schemas) content(body any, isResponse bool) openapi3.Content {
	if mediaType, raw := body.(string); raw {
		return openapi3.NewContentWithSchema(openapi3.NewStringSchema().WithFormat("binary"), strings.Fields(mediaType))
	}
	return openapi3.NewContentWithJSONSchemaRef(s.of(reflect.TypeOf(body), isResponse))
}

// messageForm is a NewMessage's fields, and its files.
func (s schemas) messageForm() *openapi3.MediaType {
	uploads := openapi3.NewArraySchema().WithItems(openapi3.NewStringSchema().WithFormat("binary")).WithMaxItems(files.MaxFiles)
	uploads.Description = fmt.Sprintf("Parts with a file name, up to %d MiB together. With any, text may be empty", files.MaxBytes>>20)
	return openapi3.NewMediaType().WithSchema(s.object(reflect.TypeFor[NewMessage](), false).WithProperty("file", uploads))
}

func (s schemas) of(t reflect.Type, isResponse bool) *openapi3.SchemaRef {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		inner := s.of(t.Elem(), isResponse)
		if inner.Ref != "" {
			return (&openapi3.Schema{Nullable: true, AllOf: openapi3.SchemaRefs{inner}}).NewRef()
		}
		return inner.Value.WithNullable().NewRef()
	case t == reflect.TypeFor[time.Time]():
		return openapi3.NewDateTimeSchema().NewRef()
	case kind == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return openapi3.NewStringSchema().NewRef()
	case kind == reflect.Bool:
		return openapi3.NewBoolSchema().NewRef()
	case kind == reflect.Float64:
		return openapi3.NewFloat64Schema().NewRef()
	case t == reflect.TypeFor[[]byte]():
		return openapi3.NewBytesSchema().NewRef()
	case kind == reflect.Slice, kind == reflect.Array:
		return (&openapi3.Schema{Type: &openapi3.Types{"array"}, Items: s.of(t.Elem(), isResponse)}).NewRef()
	case kind == reflect.Map:
		return openapi3.NewObjectSchema().WithAdditionalProperties(s.of(t.Elem(), isResponse).Value).NewRef()
	case kind == reflect.Struct:
		// Page[hubkeeper/internal/api.Message] is MessagePage.
		name := regexp.MustCompile(`^(\w+)\[.*\.(\w+)]$`).ReplaceAllString(t.Name(), "$2$1")
		s[name] = s.object(t, isResponse).NewRef()
		return openapi3.NewSchemaRef("#/components/schemas/"+name, nil)
	default:
		return openapi3.NewIntegerSchema().NewRef()
	}
}

func (s schemas) object(t reflect.Type, isResponse bool) *openapi3.Schema {
	object := openapi3.NewObjectSchema()
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		object.Properties[name] = s.of(field.Type, isResponse)
		if isResponse && options == "" {
			object.Required = append(object.Required, name)
		}
	}
	return object
}
