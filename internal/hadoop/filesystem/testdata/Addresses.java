import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSUtilClient;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.ViewDistributedFileSystem;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * Reads lines of ADDRESS KEY VALUE KEY VALUE..., with tabs between, and prints where Hadoop finds
 * each address under those settings, or "refused". The address ~ is the home of the user "me".
 */
public class Addresses {
  public static void main(String[] args) throws Exception {
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser("me"));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; FileSystem.closeAll()) {
      String[] fields = line.split("\t");
      Configuration conf = new Configuration(false);
      conf.addResource("core-default.xml");
      conf.setClassLoader(Addresses.class.getClassLoader());
      for (String scheme : new String[] {"hdfs", "s3a", "abfs", "file"}) {
        conf.set("fs." + scheme + ".impl", Offline.class.getName());
        conf.set("fs.viewfs.overload.scheme.target." + scheme + ".impl", Offline.class.getName());
      }
      for (int i = 1; i < fields.length; i += 2) {
        conf.set(fields[i], fields[i + 1]);
      }
      System.out.write((resolve(conf, fields[0]) + "\n").getBytes(StandardCharsets.UTF_8));
    }
    System.out.flush();
  }

  static String resolve(Configuration conf, String address) throws ReflectiveOperationException {
    try {
      Path path = address.equals("~") ? FileSystem.get(conf).getHomeDirectory() : new Path(address);
      FileSystem files = path.getFileSystem(conf);
      URI found = (isPlainHDFS(files) ? files.makeQualified(path) : files.resolvePath(path)).toUri();
      return found.getScheme() + "://" + (found.getAuthority() == null ? "" : found.getAuthority()) + found.getPath();
    } catch (java.io.IOException | RuntimeException e) {
      System.err.println(address + ": " + e);
      return "refused";
    }
  }

  /** A ViewDistributedFileSystem that took no mount table would call its name node to resolve a path. */
  static boolean isPlainHDFS(FileSystem files) throws ReflectiveOperationException {
    Field table = ViewDistributedFileSystem.class.getDeclaredField("vfs");
    table.setAccessible(true);
    return files instanceof ViewDistributedFileSystem && table.get(files) == null;
  }

  /** Stands in for every real filesystem, so that no host is called. */
  public static class Offline extends DistributedFileSystem {
    private URI root;

    @Override public void initialize(URI uri, Configuration conf) {
      setConf(conf);
      root = uri.resolve("/");
    }

    @Override public URI getUri() { return root; }
    @Override protected URI canonicalizeUri(URI uri) { return uri; }
    @Override public Path getWorkingDirectory() { return new Path("/"); }
    @Override public Path resolvePath(Path path) { return makeQualified(path); }
    @Override public void close() {}

    @Override public Path getHomeDirectory() {
      return makeQualified(new Path(DFSUtilClient.getHomeDirectory(getConf(), UserGroupInformation.createRemoteUser("me"))));
    }
  }
}
