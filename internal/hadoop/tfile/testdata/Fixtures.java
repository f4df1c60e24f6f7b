// Writes the fixtures in this folder with Hadoop's own writer. From the repository's root:
//
//   testdata/yarn/cluster.sh java internal/hadoop/tfile/testdata/Fixtures.java internal/hadoop/tfile/testdata
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationAccessType;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat;

public class Fixtures {
  static final String APP = "1700000000000_0001";

  public static void main(String[] args) throws Exception {
    StringBuilder counted = new StringBuilder();
    for (int i = 0; i < 40_000; i++) {
      counted.append(String.format("%06d\n", i % 1000));
    }
    Path logs = Files.createTempDirectory("logs");
    List<ContainerId> containers = List.of(
        container(logs, 2, Map.of("stdout", counted.toString(), "stderr", "")),
        container(logs, 3, Map.of("stdout", "hello\n", "stderr", "no newline")));

    for (String compression : List.of("none", "gz")) {
      Configuration conf = new Configuration();
      conf.set("yarn.nodemanager.log-aggregation.compression-type", compression);
      conf.setInt("tfile.io.chunk.size", 100_000);
      UserGroupInformation user = UserGroupInformation.getCurrentUser();
      Path out = logs.resolve(compression + ".tfile");
      try (AggregatedLogFormat.LogWriter writer = new AggregatedLogFormat.LogWriter()) {
        writer.initialize(conf, new org.apache.hadoop.fs.Path(out.toUri()), user);
        writer.writeApplicationACLs(Map.of(ApplicationAccessType.VIEW_APP, "*"));
        writer.writeApplicationOwner("alice");
        for (ContainerId id : containers) {
          writer.append(new AggregatedLogFormat.LogKey(id),
              new AggregatedLogFormat.LogValue(List.of(logs.toString()), id, user.getShortUserName()));
        }
      }
      Files.write(Path.of(args[0], compression + ".tfile"), Files.readAllBytes(out));
    }
  }

  static ContainerId container(Path logs, int sequence, Map<String, String> files) throws Exception {
    String id = String.format("container_%s_01_%06d", APP, sequence);
    Path dir = Files.createDirectories(logs.resolve("application_" + APP).resolve(id));
    for (Map.Entry<String, String> file : files.entrySet()) {
      Files.writeString(dir.resolve(file.getKey()), file.getValue());
    }
    return ContainerId.fromString(id);
  }
}
