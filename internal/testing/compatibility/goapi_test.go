package compatibility

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// listGoAPI adds the exported API of every package that another module can
// import. It reads the type information that the compiler leaves in its cache.
func listGoAPI(t *testing.T, s surface) {
	listed, err := goCommand("list", "-buildvcs=false", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.DepOnly}}\t{{.Export}}", "./...")
	require.NoError(t, err)
	compiled := map[string]string{}
	var public []string
	for line := range strings.Lines(string(listed)) {
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, name, ours := columns[0], columns[1], columns[2] == "false"
		compiled[path] = columns[3]
		if ours && name != "main" && compiled[path] != "" && !strings.Contains(path+"/", "/internal/") {
			public = append(public, path)
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := packages.Import(path)
		require.NoError(t, err)
		listPackage(s, pkg)
	}
}

func listPackage(s surface, pkg *types.Package) {
	s.add(pkg.Name(), "package %s", pkg.Path())
	for _, identifier := range pkg.Scope().Names() {
		if !token.IsExported(identifier) {
			continue
		}
		name := pkg.Name() + "." + identifier
		switch object := pkg.Scope().Lookup(identifier).(type) {
		case *types.Const:
			s.add(name, "const %s = %s", typeText(object.Type()), object.Val().ExactString())
		case *types.Var:
			s.add(name, "var %s", typeText(object.Type()))
		case *types.Func:
			s.add(name, "%s", typeText(object.Type()))
		case *types.TypeName:
			listType(s, name, object.Type())
		}
	}
}

func listType(s surface, name string, typ types.Type) {
	if named, ok := typ.(*types.Named); ok && named.TypeParams().Len() > 0 {
		s.add(name, "has type parameters %s", typeParametersText(named.TypeParams()))
	}
	switch underlying := typ.Underlying().(type) {
	case *types.Struct:
		s.add(name, "type struct")
		if types.Comparable(typ) {
			s.add(name, "can be compared with ==")
		}
		listFields(s, name, underlying)
	case *types.Interface:
		s.add(name, "type interface")
		// A new method breaks every type that implements the interface, so the whole set is one fact.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		if !slices.ContainsFunc(methods, func(method string) bool { return !token.IsExported(method) }) {
			s.add(name, "is implemented with exactly the methods {%s}", strings.Join(methods, ", "))
		}
	default:
		s.add(name, "type %s", typeText(underlying))
	}

	// The second set has the methods of the first, and those that need a pointer.
	onValue := types.NewMethodSet(typ)
	for _, set := range []*types.MethodSet{onValue, types.NewMethodSet(types.NewPointer(typ))} {
		for selection := range set.Methods() {
			method, kind := selection.Obj(), "method"
			if onValue.Lookup(method.Pkg(), method.Name()) == nil {
				kind = "pointer method"
			}
			if method.Exported() {
				s.add(name+"."+method.Name(), "%s %s", kind, typeText(selection.Type()))
			}
		}
	}
}

func listFields(s surface, owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		name := owner + "." + field.Name()
		if !field.Exported() {
			// An embedded struct with no exported name shows only through its fields.
			if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
				listFields(s, owner, inner)
			}
			continue
		}
		s.add(name, "field %s", typeText(field.Type()))
		if field.Embedded() {
			s.add(name, "is embedded")
		}
		if tag, tagged := reflect.StructTag(fields.Tag(i)).Lookup("json"); tagged {
			s.add(name, "has the JSON tag %q", tag)
		}
	}
}

// typeText writes a type as Go does, but leaves out the names of parameters and
// results, on which no caller can depend.
func typeText(typ types.Type) string {
	signature, ok := types.Unalias(typ).(*types.Signature)
	if !ok {
		return types.TypeString(types.Unalias(typ), (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) (texts []string) {
		for variable := range tuple.Variables() {
			texts = append(texts, typeText(variable.Type()))
		}
		return texts
	}
	parameters, results := list(signature.Params()), list(signature.Results())
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	text := "func" + typeParametersText(signature.TypeParams()) + "(" + strings.Join(parameters, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func typeParametersText(parameters *types.TypeParamList) string {
	if parameters.Len() == 0 {
		return ""
	}
	var texts []string
	for parameter := range parameters.TypeParams() {
		texts = append(texts, parameter.Obj().Name()+" "+typeText(parameter.Constraint()))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
