// Protogen compiles the .proto files in the folder that it is given to Go, with no need for protoc.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/pluginpb"
)

func main() {
	if err := os.Chdir(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	files, err := filepath.Glob("*.proto")
	if err != nil {
		return err
	}
	for i, name := range files {
		files[i] = "bobbin/" + name
	}
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{
		Accessor: func(name string) (io.ReadCloser, error) { return os.Open(path.Base(name)) },
	}}
	compiled, err := compiler.Compile(context.Background(), files...)
	if err != nil {
		return err
	}
	// A file must come after those it imports, which themselves import nothing.
	slices.SortStableFunc(compiled, func(a, b linker.File) int { return a.Imports().Len() - b.Imports().Len() })
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: files}
	for _, file := range compiled {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	for _, file := range plugin.Files {
		gengo.GenerateFile(plugin, file)
	}
	response := plugin.Response()
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		if err := os.WriteFile(path.Base(file.GetName()), []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}
