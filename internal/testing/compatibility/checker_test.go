package compatibility

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The tests in this file check the check. They edit a small release, which has
// a package, a command and some routes, and see what is said of the result.

const sampleGo = `package shop

const Limit = 10

var ErrClosed error

type stamp struct{ Time int64 }

type Item struct {
	stamp
	Name string ` + "`json:\"name\"`" + `
	price int
}

func (i Item) Total(count int) int { return 0 }

type Till interface{ Open() }

func Buy(name string, each func(item Item), more ...int) error { return nil }

func BuyAll() {}
`

const sampleCommands = `shop buy :: command
shop buy --count :: flag of type int, default "1"
shop buy --count :: has the shorthand -n
`

const sampleRoutes = `
openapi: 3.1.0
paths:
  /health: {get: {responses: {"204": {}}}}
  /items:
    post:
      parameters: [{name: wait, in: query, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses: {"200": {content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}}
components:
  schemas:
    Order: {type: object, required: [item], properties: {item: {type: string}, note: {type: string}}}
    Receipt: {type: object, required: [total], properties: {total: {type: integer}, state: {enum: [paid, owed]}}}
`

// sampleSurface lists the small release with one text in its source replaced by another.
func sampleSurface(t *testing.T, before, after string) surface {
	require.Contains(t, sampleGo+sampleCommands+sampleRoutes, before)
	s, err := parseSurface(strings.ReplaceAll(sampleCommands, before, after))
	require.NoError(t, err)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "shop.go", strings.ReplaceAll(sampleGo, before, after), 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("example.com/shop", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	listPackage(s, pkg)
	listRoutes(t, s, strings.ReplaceAll(sampleRoutes, before, after))
	return s
}

// complaintAbout returns what the check says of an edit to the small release.
func complaintAbout(t *testing.T, before, after, changelog string) string {
	released, err := parseSurface(sampleSurface(t, "", "").String())
	require.NoError(t, err)
	return unannouncedBreaks(released, sampleSurface(t, before, after), changelog)
}

const beforeSteps = "# Changelog\n\n## Unreleased\n\n### Upgrade steps\n\n"

func TestABreakFailsUntilItIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ change, before, after, name string }{
		{"a removed function", "func BuyAll() {}", "", "shop.BuyAll"},
		{"a changed signature", "more ...int", "more []int", "shop.Buy"},
		{"a changed constant", "Limit = 10", "Limit = 11", "shop.Limit"},
		{"a changed variable", "ErrClosed error", "ErrClosed string", "shop.ErrClosed"},
		{"a changed field", "Name string", "Name int", "shop.Item.Name"},
		{"a changed JSON tag", `json:"name"`, `json:"title"`, "shop.Item.Name"},
		{"a removed promoted field", "Time int64", "", "shop.Item.Time"},
		{"a struct that cannot be compared", "price int", "price []int", "shop.Item"},
		{"a method that needs a pointer", "(i Item)", "(i *Item)", "shop.Item.Total"},
		{"a method added to an interface", "Open()", "Open(); Close()", "shop.Till"},
		{"a removed type, with its methods", "type Till interface{ Open() }", "", "shop.Till"},
		{"a changed flag default", `default "1"`, `default "2"`, "shop buy --count"},
		{"a changed shorthand", "shorthand -n", "shorthand -c", "shop buy --count"},
		{"a renamed command, with its flags", "shop buy", "shop get", "shop buy"},
		{"a removed route", `/health: {get: {responses: {"204": {}}}}`, "", "GET /health"},
		{"a changed status", `"204"`, `"200"`, "GET /health"},
		{"a renamed parameter", "name: wait", "name: patience", "POST /items wait"},
		{"a parameter that is now required", "in: query", "in: query, required: true", "POST /items"},
		{"a request field that is now required", "required: [item]", "required: [item, note]", "Order"},
		{"a reply field that is now optional", "required: [total], ", "", "Receipt.total"},
		{"a changed JSON type", "total: {type: integer}", "total: {type: string}", "Receipt.total"},
		{"a removed value", "[paid, owed]", "[paid]", "Receipt.state"},
	} {
		t.Run(c.change, func(t *testing.T) {
			complaint := complaintAbout(t, c.before, c.after, beforeSteps)
			require.Contains(t, complaint, "\n- `"+c.name+"` has ")
			assert.Empty(t, complaintAbout(t, c.before, c.after, beforeSteps+"- `"+c.name+"` is different: do this.\n"))
		})
	}
}

func TestAdditionsAndPrivateChangesPass(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ change, before, after string }{
		{"a new function", "func BuyAll() {}", "func BuyAll() {}; func Sell() {}"},
		{"a new field", "price int", "price int; Colour string"},
		{"a renamed private field", "price int", "cost int"},
		{"renamed parameters", "name string, each func(item Item)", "what string, visit func(one Item)"},
		{"a new flag", "shop buy :: command", "shop buy :: command\nshop buy --gift :: flag of type bool"},
		{"a new route", "  /items:", "  /prices: {get: {responses: {\"204\": {}}}}\n  /items:"},
		{"a new optional request field", "note: {type: string}", "note: {type: string}, gift: {type: boolean}"},
		{"a reply field that is now always sent", "required: [total]", "required: [total, state]"},
	} {
		assert.Empty(t, complaintAbout(t, c.before, c.after, beforeSteps), c.change)
	}
}

func TestOnlyAWholeNameInTheUnreleasedStepsCounts(t *testing.T) {
	t.Parallel()
	for where, changelog := range map[string]string{
		"in the introduction":         "`shop.Buy`\n" + beforeSteps,
		"under another heading":       beforeSteps + "### What you will notice\n\n- `shop.Buy`\n",
		"in an earlier release":       beforeSteps + "## v1.0.0\n\n### Upgrade steps\n\n- `shop.Buy`\n",
		"at the start of a long name": beforeSteps + "- `shop.BuyAll` and `shop.Buy.Later`\n",
		"at the end of a long name":   beforeSteps + "- `workshop.Buy`\n",
		"by its package alone":        beforeSteps + "- `shop`\n",
		"without backticks":           beforeSteps + "- `this` shop.Buy `that`\n",
		"in a comment":                beforeSteps + "<!--\n- `shop.Buy`\n-->\n",
		"in an example":               beforeSteps + "```go\n// `shop.Buy`\n```\n",
	} {
		assert.Contains(t, complaintAbout(t, "more ...int", "more int", changelog), "shop.Buy has changed", where)
	}
	assert.Empty(t, complaintAbout(t, `default "1"`, `default "2"`, beforeSteps+"- Give `shop buy\n  --count` a value.\n"), "wrapped over two lines")
}

func TestTheComplaintSaysWhatToWrite(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `Programs written for the last release may break:

shop.Limit has changed
  was: const untyped int = 10
  now: const untyped int = 11

Undo each change, or add its step to CHANGELOG.md, under "### Upgrade steps" in "## Unreleased":

`+"- `shop.Limit` has changed. (Say what a user must do.)\n", complaintAbout(t, "Limit = 10", "Limit = 11", beforeSteps))
}

func TestADamagedListingIsRefused(t *testing.T) {
	t.Parallel()
	for _, listing := range []string{"", "# only a comment\n", "shop.Buy :: func()\nshop.Sell\n"} {
		_, err := parseSurface(listing)
		assert.Error(t, err, "%q", listing)
	}
}

func TestAskingLessOfACallerIsNoBreak(t *testing.T) {
	t.Parallel()
	assert.True(t, admitsMore("requires the flags [--a --b]", "requires the flags [--b]"))
	assert.False(t, admitsMore("requires the flags [--a]", "requires the flags [--b]"))
	assert.True(t, admitsMore("route of [], with the credentials [a]", "route of [], with the credentials [a b]"))
	assert.False(t, admitsMore("route of [], with the credentials [a b]", "route of [], with the credentials [a]"))
	assert.False(t, admitsMore("route of [], with the credentials []", "route of [], with the credentials [a]"))
	assert.False(t, admitsMore("route of [x], with the credentials [a]", "route of [y], with the credentials [a]"))
}
