package records

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Scope is how near two containers must be for a constraint to count them as together.
type Scope string

// The scopes of a constraint.
const (
	NodeScope Scope = "node"
	RackScope Scope = "rack"
)

// Constraint is a condition on the node of a new container. It is checked once, when the container
// is placed. Make one with the functions below: each fills in one of the three groups of fields.
type Constraint struct {
	// The node or rack must already have from Min to Max containers with the allocation tag Tag.
	// Namespace says whose containers count; see Constraint.Among.
	Tag       string `json:"tag,omitempty"`
	Scope     Scope  `json:"scope,omitempty"`
	Min       int    `json:"min,omitempty"`
	Max       int    `json:"max,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	// The node's Attribute must have this Value or, with Not, must not.
	Attribute string `json:"attribute,omitempty"`
	Value     string `json:"value,omitempty"`
	Not       bool   `json:"not,omitempty"`

	// One of Any must hold, or each of All.
	Any []Constraint `json:"any,omitempty"`
	All []Constraint `json:"all,omitempty"`
}

// Affinity asks for a node or rack that already has a container with the allocation tag. So it
// cannot place the first such container.
func Affinity(scope Scope, tag string) Constraint { return Cardinality(scope, tag, 1, math.MaxInt32) }

// AntiAffinity asks for a node or rack that has no container with the allocation tag.
func AntiAffinity(scope Scope, tag string) Constraint { return Cardinality(scope, tag, 0, 0) }

// Cardinality asks for a node or rack that already has from least to most containers with the
// allocation tag. The new container does not count, so for three to a node, most is 2.
func Cardinality(scope Scope, tag string, least, most int) Constraint {
	return Constraint{Tag: tag, Scope: scope, Min: least, Max: min(most, math.MaxInt32)}
}

// AttributeIs asks for a node whose attribute has the value. The name is as in Node.Attributes.
func AttributeIs(name, value string) Constraint { return Constraint{Attribute: name, Value: value} }

// AttributeIsNot asks for a node whose attribute has another value, or that lacks it.
func AttributeIsNot(name, value string) Constraint {
	return Constraint{Attribute: name, Value: value, Not: true}
}

// AnyOf holds if one of the constraints does.
func AnyOf(first Constraint, others ...Constraint) Constraint {
	return Constraint{Any: append([]Constraint{first}, others...)}
}

// AllOf holds if all of the constraints do. It is for use inside AnyOf.
func AllOf(first Constraint, others ...Constraint) Constraint {
	return Constraint{All: append([]Constraint{first}, others...)}
}

// Among makes a constraint on a tag count other applications' containers. The namespace is one of
// YARN's: "self", which is the default, "not-self", "all", "app-id/ID" or "app-tag/TAG".
func (c Constraint) Among(namespace string) Constraint {
	c.Namespace = namespace
	return c
}

// String reads like `a node with no container tagged "web"`.
func (c Constraint) String() string {
	switch {
	case len(c.Any) > 0:
		return joinConstraints(c.Any, " or ")
	case len(c.All) > 0:
		return joinConstraints(c.All, " and ")
	case c.Attribute != "" && c.Not:
		return fmt.Sprintf("a node whose %s is not %q", c.Attribute, c.Value)
	case c.Attribute != "":
		return fmt.Sprintf("a node whose %s is %q", c.Attribute, c.Value)
	}
	count := fmt.Sprintf("%d to %d containers", c.Min, c.Max)
	switch {
	case c.Max == 0:
		count = "no container"
	case c.Max == math.MaxInt32 && c.Min == 1:
		count = "a container"
	case c.Max == math.MaxInt32:
		count = fmt.Sprintf("at least %d containers", c.Min)
	}
	text := fmt.Sprintf("a %s with %s tagged %q", c.Scope, count, c.Tag)
	if c.Namespace != "" {
		text += " among " + c.Namespace
	}
	return text
}

func joinConstraints(constraints []Constraint, word string) string {
	texts := make([]string, len(constraints))
	for i, c := range constraints {
		texts[i] = c.String()
	}
	return "(" + strings.Join(texts, word) + ")"
}

// A scheduler checks a request's constraints for every node that it tries, so they are limited.
const maxConstraints, maxAllocationTags, maxNameBytes = 64, 64, 255

// placementProblem reports a request's allocation tags and constraints that no cluster takes.
func (r Request) placementProblem() string {
	isConstrained := len(r.AllocationTags)+len(r.Constraints) > 0
	switch {
	case r.Opportunistic && (isConstrained || r.Strict || r.Label != ""):
		return "an opportunistic container cannot have constraints, allocation tags, a label or strict locality"
	case !isConstrained:
		return ""
	case len(r.Hosts)+len(r.Racks) > 0:
		return "a request with constraints or allocation tags cannot name hosts or racks: use a node attribute"
	case len(r.AllocationTags) > maxAllocationTags:
		return fmt.Sprintf("a request can have %d allocation tags, not %d", maxAllocationTags, len(r.AllocationTags))
	case slices.ContainsFunc(r.AllocationTags, isNoName):
		return fmt.Sprintf("an allocation tag must have from 1 to %d bytes", maxNameBytes)
	case r.Label != "" && (len(r.Constraints) > 1 || len(r.Constraints) == 1 && len(r.Constraints[0].Any)+len(r.Constraints[0].All) > 0):
		// YARN's scheduler looks for the label only in a constraint that is not a combination.
		return "a request with a label can have only one constraint, and not AnyOf or AllOf"
	}
	left := maxConstraints
	return constraintsProblem(r.Constraints, &left)
}

func isNoName(name string) bool { return name == "" || len(name) > maxNameBytes }

// constraintsProblem counts left down, and so also ends on constraints that contain themselves.
func constraintsProblem(constraints []Constraint, left *int) string {
	for _, c := range constraints {
		if *left--; *left < 0 {
			return fmt.Sprintf("a request can have %d constraints in all", maxConstraints)
		}
		if problem := cmp.Or(c.problem(), constraintsProblem(c.Any, left), constraintsProblem(c.All, left)); problem != "" {
			return problem
		}
	}
	return ""
}

func (c Constraint) problem() string {
	onTag := c.Tag != "" || c.Scope != "" || c.Min != 0 || c.Max != 0
	onAttribute := c.Attribute != "" || c.Value != "" || c.Not
	kinds := slices.DeleteFunc([]bool{onTag, onAttribute, len(c.Any) > 0, len(c.All) > 0}, func(set bool) bool { return !set })
	switch {
	case len(kinds) != 1:
		return "a constraint needs exactly one of a tag, an attribute, any and all"
	case !onTag && c.Namespace != "":
		return "only a constraint on a tag can have a namespace"
	case onAttribute && (isNoName(c.Attribute) || len(c.Value) > maxNameBytes || strings.Count(c.Attribute, "/") > 1 || strings.Trim(c.Attribute, "/") != c.Attribute):
		return fmt.Sprintf("an attribute is NAME or PREFIX/NAME, and it and its value have at most %d bytes: %.100q", maxNameBytes, c.Attribute)
	case !onTag:
		return ""
	case isNoName(c.Tag):
		return fmt.Sprintf("a constraint's tag must have from 1 to %d bytes", maxNameBytes)
	case c.Scope != NodeScope && c.Scope != RackScope:
		return fmt.Sprintf(`a constraint's scope is "node" or "rack", not %.100q`, c.Scope)
	case c.Min < 0 || c.Max < c.Min || c.Max > math.MaxInt32:
		return fmt.Sprintf("a constraint cannot ask for %d to %d containers", c.Min, c.Max)
	case !isNamespace(c.Namespace):
		return fmt.Sprintf(`a namespace is "self", "not-self", "all", "app-id/ID" or "app-tag/TAG", not %.100q`, c.Namespace)
	}
	return ""
}

func isNamespace(namespace string) bool {
	switch kind, name, _ := strings.Cut(namespace, "/"); kind {
	case "app-id":
		_, err := ParseApplicationID(name)
		return err == nil
	case "app-tag":
		return !isNoName(name) && !strings.Contains(name, "/")
	}
	return slices.Contains([]string{"", "self", "not-self", "all"}, namespace)
}
