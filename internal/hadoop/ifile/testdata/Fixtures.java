// Writes the fixtures in this folder with Hadoop's own writer. It needs a test cluster, since only HDFS
// can append. From the repository's root:
//
//   testdata/yarn/cluster.sh java internal/hadoop/ifile/testdata/Fixtures.java internal/hadoop/ifile/testdata
//
// With Hadoop 2's jars, a second argument writes only one file, of that name.
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationAccessType;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.logaggregation.AggregatedLogFormat;
import org.apache.hadoop.yarn.logaggregation.filecontroller.LogAggregationFileController;
import org.apache.hadoop.yarn.logaggregation.filecontroller.LogAggregationFileControllerContext;
import org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController;

public class Fixtures {
  static final ApplicationId APP = ApplicationId.newInstance(1700000000000L, 1);

  final Configuration conf = new YarnConfiguration();
  final java.nio.file.Path logs = Files.createTempDirectory("logs");
  final Path remote = new Path("/tmp/" + logs.getFileName());
  final FileSystem files = FileSystem.get(conf);
  final LogAggregationFileController writer = new LogAggregationIndexedFileController();
  final LogAggregationFileControllerContext context;

  public static void main(String[] args) throws Exception {
    if (args.length > 1) {
      single("gz", Paths.get(args[0], args[1]));
      return;
    }
    single("none", Paths.get(args[0], "none.ifile"));
    single("gz", Paths.get(args[0], "gz.ifile"));
    rolling(args[0]);
  }

  static void single(String compression, java.nio.file.Path out) throws Exception {
    StringBuilder counted = new StringBuilder();
    for (int i = 0; i < (compression.equals("gz") ? 40_000 : 1_000); i++) {
      counted.append(String.format("%06d\n", i % 1000));
    }
    Fixtures node = new Fixtures(compression, false);
    node.append(2, "stdout", counted.toString());
    node.append(2, "stderr", "");
    node.append(3, "stdout", "hello\n");
    node.append(3, "stderr", "no newline");
    node.append(3, "\u00e9\u20ac\ud83e\uddf5.log", "named\n");
    node.upload(2, 3);
    node.save("n1_8041", out);
    node.files.delete(node.remote, true);
  }

  // Three uploads of one container. The checksum file is as it stands during the third.
  static void rolling(String out) throws Exception {
    Fixtures node = new Fixtures("none", true);
    node.append(3, "stdout", "one\n");
    node.append(3, "stderr", "same\n");
    node.append(3, "app.log.1", "first\n");
    node.upload(3);
    node.append(3, "stdout", "two\n");
    Files.delete(node.folder(3).resolve("app.log.1"));
    node.append(3, "app.log.1", "again\n");
    node.upload(3);
    node.append(3, "stdout", "three\n");
    node.writer.initializeWriter(node.context);
    node.save("n1_8041-checksum", Paths.get(out, "rolling.checksum"));
    node.finish(3);
    node.save("n1_8041_*", Paths.get(out, "rolling.ifile"));
    node.files.delete(node.remote, true);
  }

  Fixtures(String compression, boolean rolling) throws Exception {
    conf.set("yarn.nodemanager.log-aggregation.compression-type", compression);
    conf.set("yarn.nodemanager.remote-app-log-dir", files.makeQualified(remote).toString());
    files.mkdirs(remote);
    writer.initialize(conf, "Fixture");
    Map<ApplicationAccessType, String> acls = new HashMap<>();
    acls.put(ApplicationAccessType.VIEW_APP, "*");
    acls.put(ApplicationAccessType.MODIFY_APP, "*");
    context = new LogAggregationFileControllerContext(new Path(remote, "n1_8041"), new Path(remote, "n1_8041.tmp"),
        rolling, rolling ? 3600 : -1, APP, acls, NodeId.newInstance("n1", 8041), UserGroupInformation.getCurrentUser());
  }

  static ContainerId id(int container) {
    return ContainerId.fromString(String.format("container_1700000000000_0001_01_%06d", container));
  }

  java.nio.file.Path folder(int container) throws Exception {
    return Files.createDirectories(logs.resolve(APP.toString()).resolve(id(container).toString()));
  }

  void append(int container, String name, String text) throws Exception {
    Files.write(folder(container).resolve(name), text.getBytes(StandardCharsets.UTF_8), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
  }

  void upload(int... containers) throws Exception {
    writer.initializeWriter(context);
    finish(containers);
  }

  void finish(int... containers) throws Exception {
    for (int container : containers) {
      writer.write(new AggregatedLogFormat.LogKey(id(container)), new AggregatedLogFormat.LogValue(
          Collections.singletonList(logs.toString()), id(container), UserGroupInformation.getCurrentUser().getShortUserName()));
    }
    writer.postWrite(context);
    writer.closeWriter();
  }

  void save(String glob, java.nio.file.Path out) throws Exception {
    IOUtils.copyBytes(files.open(files.globStatus(new Path(remote, glob))[0].getPath()), Files.newOutputStream(out), conf, true);
  }
}
