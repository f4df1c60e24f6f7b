// Package apitest checks servers against docs/openapi.yaml.
package apitest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/gorilla/mux"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Contract is the part of the OpenAPI file that one server must keep.
type Contract struct {
	t          testing.TB
	router     routers.Router
	operations map[string]*openapi3.Operation // By "METHOD /path".

	mu        sync.Mutex
	succeeded map[string]bool
}

// Load returns the contract for the operations with any of the tags.
func Load(t testing.TB, tags ...string) *Contract {
	t.Helper()
	document, err := loadDocument()
	require.NoError(t, err)
	router, err := gorillamux.NewRouter(document)
	require.NoError(t, err)
	contract := &Contract{t: t, router: router, operations: map[string]*openapi3.Operation{}, succeeded: map[string]bool{}}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			if slices.Contains(tags, operation.Tags[0]) {
				contract.operations[method+" "+path] = operation
			}
		}
	}
	return contract
}

var loadDocument = sync.OnceValues(func() (*openapi3.T, error) {
	_, here, _, _ := runtime.Caller(0)
	loader := openapi3.NewLoader()
	document, err := loader.LoadFromFile(filepath.Join(here, "../../../../docs/openapi.yaml"))
	if err != nil {
		return nil, err
	}
	if err := document.Validate(loader.Context); err != nil {
		return nil, err
	}
	document.Servers = nil // Tests listen where they can.
	// The file allows unknown fields, so that clients accept ones that are added later. Here
	// they are forbidden, because every field that a server sends now must be described.
	for name, schema := range document.Components.Schemas {
		if len(schema.Value.Properties) > 0 && name != "YarnSubmission" && name != "YarnLaunch" {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	openapi3filter.RegisterBodyDecoder("text/html", openapi3filter.PlainBodyDecoder)
	return document, nil
})

// Operations lists the routes as "METHOD /path", in order.
func (c *Contract) Operations() []string { return slices.Sorted(maps.Keys(c.operations)) }

// Credential names the security scheme of one of the Operations, or is empty for an open one.
func (c *Contract) Credential(operation string) string {
	for _, requirement := range *c.operations[operation].Security {
		for scheme := range requirement {
			return scheme
		}
	}
	return ""
}

var variablePattern = regexp.MustCompile(`\{(\w+):[^}]*\}`)

// AssertRoutes checks that the router has exactly the routes described.
func (c *Contract) AssertRoutes(router *mux.Router) {
	c.t.Helper()
	var served []string
	require.NoError(c.t, router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		if route.GetHandler() == nil {
			return nil
		}
		path, err := route.GetPathTemplate()
		if err != nil {
			return err
		}
		methods, err := route.GetMethods()
		for _, method := range methods {
			served = append(served, method+" "+variablePattern.ReplaceAllString(path, "{$1}"))
		}
		return err
	}))
	assert.ElementsMatch(c.t, c.Operations(), served, "list A is docs/openapi.yaml, and list B the router")
}

// AssertExercised checks that Watch saw every operation succeed.
func (c *Contract) AssertExercised() {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	assert.Empty(c.t, slices.DeleteFunc(c.Operations(), func(name string) bool { return c.succeeded[name] }), "routes that never succeeded")
}

// Watch fails the test when next sends a reply, or accepts a request, that the file does not describe.
func (c *Contract) Watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if err := c.check(r, reply); err != nil {
			c.t.Errorf("%s %s departs from docs/openapi.yaml: %.2000v", r.Method, r.URL, err)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes()) // The client reports a broken connection.
	})
}

func (c *Contract) check(r *http.Request, reply *httptest.ResponseRecorder) error {
	accepted := reply.Code < http.StatusBadRequest
	route, variables, err := c.router.FindRoute(r)
	if err != nil {
		if accepted {
			return err
		}
		return nil
	}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true}
	request := &openapi3filter.RequestValidationInput{Request: r, PathParams: variables, Route: route, Options: options}
	if accepted {
		if route.Operation.Responses.Value(strconv.Itoa(reply.Code)) == nil {
			return fmt.Errorf("the status %d is not described", reply.Code)
		}
		if err := checkQuery(r, route.Operation); err != nil {
			return err
		}
		if err := openapi3filter.ValidateRequest(r.Context(), request); err != nil {
			return err
		}
		c.mu.Lock()
		c.succeeded[route.Method+" "+route.Path] = true
		c.mu.Unlock()
	}
	response := &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: reply.Code, Header: reply.Header(), Options: options}
	return openapi3filter.ValidateResponse(r.Context(), response.SetBodyBytes(reply.Body.Bytes()))
}

func checkQuery(r *http.Request, operation *openapi3.Operation) error {
	for name := range r.URL.Query() {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("the parameter %q is not described", name)
		}
	}
	return nil
}
