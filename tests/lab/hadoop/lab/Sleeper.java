package lab;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;

import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.RegisterApplicationMasterRequest;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** An application master that sleeps. Its first argument is a file to create when it is ready. */
public class Sleeper {
  public static void main(String[] arguments) throws Exception {
    List<String> parts = Arrays.asList(arguments);
    // java.nio cannot start once the working directory is deleted, so the hooks use java.io.
    File ready = new File(arguments[0]);
    if (parts.contains("register")) {
      ClientRMProxy.createRMProxy(new YarnConfiguration(), ApplicationMasterProtocol.class)
          .registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("localhost", 0, ""));
    }
    if (parts.contains("slow-hook")) {
      Runtime.getRuntime().addShutdownHook(new Thread(() -> finishSlowly(new File(ready + ".hook"))));
    }
    if (parts.contains("blocked-hook")) {
      Runtime.getRuntime().addShutdownHook(new Thread(Sleeper::waitForever));
    }
    if (parts.contains("blocked-hadoop-hook")) {
      ShutdownHookManager.get().addShutdownHook(Sleeper::waitForever, 10);
    }
    ready.createNewFile();
    Thread.sleep(Long.MAX_VALUE);
  }

  private static void finishSlowly(File marker) {
    try {
      Thread.sleep(1000);
      marker.createNewFile();
    } catch (InterruptedException | IOException error) {
      throw new IllegalStateException(error);
    }
  }

  private static void waitForever() {
    while (true) {
      try {
        new CountDownLatch(1).await();
      } catch (InterruptedException ignored) {
        // Hadoop interrupts a hook that takes too long, and a stuck one takes no notice.
      }
    }
  }
}
