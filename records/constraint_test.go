package records

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestConstraintsReadAsWhatTheyNeed(t *testing.T) {
	for text, constraint := range map[string]Constraint{
		`a node with a container tagged "db"`:                   Affinity(NodeScope, "db"),
		`a rack with no container tagged "db" among all`:        AntiAffinity(RackScope, "db").Among("all"),
		`a node with 1 to 2 containers tagged "db"`:             Cardinality(NodeScope, "db", 1, 2),
		`a node with at least 2 containers tagged "db"`:         Cardinality(NodeScope, "db", 2, 1<<31-1),
		`(a node whose a is "1" or (a node whose b is not ""))`: AnyOf(AttributeIs("a", "1"), AllOf(AttributeIsNot("b", ""))),
	} {
		assert.Equal(t, text, constraint.String())
		assert.NoError(t, Request{Resource: Resource{MemoryMiB: 1}, Constraints: []Constraint{constraint}}.Validate())
	}
}

func TestAnImpossiblePlacementIsRefusedWithItsCause(t *testing.T) {
	with := func(constraints ...Constraint) Request { return Request{Constraints: constraints} }
	apart, cycle := AntiAffinity(NodeScope, "a"), make([]Constraint, 1)
	cycle[0].Any = cycle
	for _, test := range []struct {
		cause   string
		request Request
	}{
		{"an opportunistic container cannot", Request{Opportunistic: true, AllocationTags: []string{"a"}}},
		{"an opportunistic container cannot", Request{Opportunistic: true, Hosts: []string{"a"}, Strict: true}},
		{"an opportunistic container cannot", Request{Opportunistic: true, Label: "a"}},
		{"cannot name hosts", Request{AllocationTags: []string{"a"}, Racks: []string{"/a"}}},
		{"an allocation tag must have", Request{AllocationTags: []string{""}}},
		{"64 allocation tags", Request{AllocationTags: slices.Repeat([]string{"a"}, 65)}},
		{"only one constraint", Request{Label: "a", Constraints: []Constraint{apart, apart}}},
		{"only one constraint", Request{Label: "a", Constraints: []Constraint{AnyOf(apart)}}},
		{"64 constraints", with(cycle...)},
		{"exactly one of", with(Constraint{})},
		{"exactly one of", with(Constraint{Tag: "a", Attribute: "b"})},
		{"only a constraint on a tag", with(AttributeIs("a", "b").Among("all"))},
		{"NAME or PREFIX/NAME", with(AttributeIs("a/b/c", ""))},
		{"NAME or PREFIX/NAME", with(AttributeIs("yarn_node_partition/", "a"))},
		{"tag must have from 1 to 255", with(Affinity(NodeScope, strings.Repeat("a", 256)))},
		{`not "host"`, with(AllOf(Affinity("host", "a")))},
		{"2 to 1 containers", with(Cardinality(NodeScope, "a", 2, 1))},
		{`not "app-id/7"`, with(apart.Among("app-id/7"))},
		{`not "others"`, with(apart.Among("others"))},
	} {
		test.request.Resource.MemoryMiB = 1
		err := test.request.Validate()
		assert.ErrorIs(t, err, ErrInvalidResource)
		assert.ErrorContains(t, err, test.cause)
	}
}
