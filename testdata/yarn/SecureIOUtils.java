package org.apache.hadoop.io;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;

/**
 * Stands in for Hadoop's class of this name on the secure variants. With security on, the real one needs
 * Hadoop's native library to check who owns a log file, and Maven's jars lack that library. This one
 * checks nothing, so it is fit only for tests. It has the one method that nodes call.
 */
public class SecureIOUtils {
  public static FileInputStream openForRead(File file, String owner, String group) throws IOException {
    return new FileInputStream(file);
  }
}
