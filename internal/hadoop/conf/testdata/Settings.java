import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/** Prints a line for each three arguments, FOLDER READER KEY: what Hadoop reads there. */
public class Settings {
  public static void main(String[] args) throws Exception {
    HdfsConfiguration.init(); // It declares the names that HDFS has deprecated.
    for (int i = 0; i < args.length; i += 3) {
      System.out.println(read(load(args[i]), args[i + 1], args[i + 2]));
    }
  }

  static Configuration load(String folder) throws Exception {
    Configuration conf = new Configuration(false);
    // With no parent, the loader does not see the test cluster's own files.
    conf.setClassLoader(new URLClassLoader(new URL[] {new File(folder).toURI().toURL()}, null));
    for (String part : new String[] {"core", "hdfs", "yarn"}) {
      conf.addResource(ClassLoader.getSystemResource(part + "-default.xml"));
      conf.addResource(part + "-site.xml");
    }
    return conf;
  }

  static Object read(Configuration conf, String reader, String key) {
    switch (reader) {
      case "text": return conf.getTrimmed(key, "");
      case "bool": return conf.getBoolean(key, false);
      case "int": return conf.getLong(key, -1);
      case "float": return conf.getFloat(key, -1);
      case "list": return String.join("|", conf.getTrimmedStringCollection(key));
      default: throw new IllegalArgumentException(reader);
    }
  }
}
