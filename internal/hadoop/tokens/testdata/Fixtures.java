import java.io.DataOutputStream;
import java.io.FileOutputStream;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;

// Has Hadoop write the token files beside this one: testdata/yarn/cluster.sh java Fixtures.java
public class Fixtures {
  public static void main(String[] args) throws Exception {
    Credentials credentials = new Credentials();
    credentials.addToken(new Text("hdfs"), new Token<>("i".repeat(300).getBytes(), "made-up".getBytes(),
        new Text("HDFS_DELEGATION_TOKEN"), new Text("ha-hdfs:main")));
    credentials.addSecretKey(new Text("key"), "value".getBytes());
    for (Credentials.SerializedFormat format : Credentials.SerializedFormat.values()) {
      try (var out = new DataOutputStream(new FileOutputStream(format.name().toLowerCase() + ".bin"))) {
        credentials.writeTokenStorageToStream(out, format);
      }
    }
  }
}
