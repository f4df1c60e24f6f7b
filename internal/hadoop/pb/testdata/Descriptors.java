import java.util.LinkedHashSet;
import java.util.Set;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Prints, as a FileDescriptorSet, the schemas behind the named generated classes and all they import. */
public class Descriptors {
  public static void main(String[] classes) throws Exception {
    Set<FileDescriptor> files = new LinkedHashSet<>();
    for (String name : classes) {
      collect((FileDescriptor) Class.forName(name).getMethod("getDescriptor").invoke(null), files);
    }
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    files.forEach(file -> set.addFile(file.toProto()));
    set.build().writeTo(System.out);
    System.out.flush();
  }

  private static void collect(FileDescriptor file, Set<FileDescriptor> files) {
    file.getDependencies().forEach(dependency -> collect(dependency, files));
    files.add(file);
  }
}
