//go:build yarn

package pb

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/testing/yarntest"
)

// hadoopMessages returns the top-level messages behind some of Hadoop's classes, by our name for each.
func hadoopMessages(t *testing.T, classes []string) map[string]protoreflect.MessageDescriptor {
	java := yarntest.Shared(t).Java(append([]string{"testdata/Descriptors.java"}, classes...)...)
	var stderr bytes.Buffer
	java.Stderr = &stderr
	output, err := java.Output()
	require.NoError(t, err, stderr.String())
	var set descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(output, &set))
	files, err := protodesc.NewFiles(&set)
	require.NoError(t, err)
	messages := make(map[string]protoreflect.MessageDescriptor)
	for file := range files.RangeFiles {
		for i := range file.Messages().Len() {
			messages[ourName(file.Messages().Get(i))] = file.Messages().Get(i)
		}
	}
	return messages
}

func ourName(descriptor protoreflect.Descriptor) string {
	return strings.TrimSuffix(string(descriptor.Name()), "Proto")
}

func TestSchemaMatchesYARNsJars(t *testing.T) {
	const ipc, yarn = "org.apache.hadoop.ipc.protobuf.", "org.apache.hadoop.yarn.proto."
	comparePackage(t, "bobbin.hadoop", ipc+"RpcHeaderProtos", ipc+"IpcConnectionContextProtos", ipc+"ProtobufRpcEngine2Protos",
		yarn+"ApplicationClientProtocol", yarn+"ApplicationMasterProtocol", yarn+"ContainerManagementProtocol")
}

func TestHDFSSchemaMatchesYARNsJars(t *testing.T) {
	const hdfs = "org.apache.hadoop.hdfs.protocol.proto."
	comparePackage(t, "bobbin.hadoop.hdfs", hdfs+"ClientNamenodeProtocolProtos", hdfs+"ClientDatanodeProtocolProtos", hdfs+"DataTransferProtos")
}

func comparePackage(t *testing.T, name protoreflect.FullName, classes ...string) {
	hadoop := hadoopMessages(t, classes)
	compared := 0
	protoregistry.GlobalFiles.RangeFilesByPackage(name, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Messages().Len() {
			ours := file.Messages().Get(i)
			if assert.Contains(t, hadoop, ourName(ours)) {
				compared += compareMessage(t, ours, hadoop[ourName(ours)])
			}
		}
		return true
	})
	assert.Greater(t, compared, 200, "fields compared")
}

// Releases before 3.4 lack these, and simply never send them.
var newerFields = map[protoreflect.Name]bool{
	"weight": true, "min_resource_vcore": true, "min_resource_memory": true, "max_resource_vcore": true, "max_resource_memory": true,
}

// Releases before 3.4 lack the last value of these.
var newerValues = map[protoreflect.Name]bool{"StorageType": true, "CipherSuite": true}

// These fields are bytes here, and hold these messages.
var leftEncoded = map[protoreflect.Name]string{"allocated_containers": "Container", "completed_container_statuses": "ContainerStatus"}

func compareMessage(t *testing.T, ours, theirs protoreflect.MessageDescriptor) (fields int) {
	spelling := func(field protoreflect.FieldDescriptor) string {
		return strings.ToLower(strings.ReplaceAll(string(field.Name()), "_", ""))
	}
	for i := range ours.Fields().Len() {
		our := ours.Fields().Get(i)
		their, name := theirs.Fields().ByNumber(our.Number()), string(our.FullName())
		if their == nil {
			assert.True(t, newerFields[our.Name()], "Hadoop has no %s", name)
			continue
		}
		fields++
		assert.Equal(t, spelling(their), spelling(our), name)
		assert.Equal(t, their.IsList(), our.IsList(), name)
		switch {
		case leftEncoded[our.Name()] != "" && our.Kind() == protoreflect.BytesKind:
			assert.Equal(t, leftEncoded[our.Name()], ourName(their.Message()), name)
		case !assert.Equal(t, their.Kind(), our.Kind(), name):
		case our.Kind() == protoreflect.MessageKind:
			assert.Equal(t, ourName(their.Message()), ourName(our.Message()), name)
			if our.Message().Parent() == ours {
				fields += compareMessage(t, our.Message(), their.Message())
			}
		case our.Kind() == protoreflect.EnumKind:
			if !newerValues[our.Enum().Name()] {
				assert.Equal(t, enumValues(their.Enum()), enumValues(our.Enum()), name)
			}
			assert.Subset(t, enumValues(our.Enum()), enumValues(their.Enum()), name)
		case our.Kind() != protoreflect.StringKind: // Hadoop's default for text is a placeholder that we drop
			assert.Equal(t, their.Default().Interface(), our.Default().Interface(), name)
		}
	}
	for i := range theirs.RequiredNumbers().Len() {
		assert.NotNil(t, ours.Fields().ByNumber(theirs.RequiredNumbers().Get(i)), "%s lacks a required field", ours.FullName())
	}
	return fields
}

func enumValues(enum protoreflect.EnumDescriptor) map[protoreflect.Name]protoreflect.EnumNumber {
	values := make(map[protoreflect.Name]protoreflect.EnumNumber)
	for i := range enum.Values().Len() {
		values[enum.Values().Get(i).Name()] = enum.Values().Get(i).Number()
	}
	return values
}
