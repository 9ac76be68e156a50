package lab;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Collections;
import java.util.Set;

import org.apache.hadoop.security.SecurityUtil;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.client.cli.ApplicationCLI;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** A YARN client that takes one order a line and answers each with a line, to save starting a JVM for each. */
@SuppressWarnings("deprecation")
public class Driver {
  public static void main(String[] arguments) throws Exception {
    YarnConfiguration configuration = new YarnConfiguration();
    // This does nothing on a cluster without Kerberos.
    SecurityUtil.login(configuration, YarnConfiguration.NM_KEYTAB, YarnConfiguration.NM_PRINCIPAL);
    YarnClient client = YarnClient.createYarnClient();
    client.init(configuration);
    client.start();
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = orders.readLine()) != null; ) {
      String[] order = line.split(" ", 2);
      System.out.println(carryOut(client, order[0], order[1]));
    }
  }

  private static Object carryOut(YarnClient client, String verb, String object) throws Exception {
    switch (verb) {
      case "nodes":
        return client.getNodeReports(NodeState.valueOf(object)).size();
      case "state":
        return client.getApplicationReport(ConverterUtils.toApplicationId(object)).getYarnApplicationState();
      case "kill":
        // The class behind `yarn application -kill`.
        ApplicationCLI cli = new ApplicationCLI();
        cli.setSysOutPrintStream(System.err);
        cli.setSysErrPrintStream(System.err);
        return ToolRunner.run(cli, new String[] {"application", "-kill", object});
      case "submit":
      case "submit-with-retries":
        ApplicationSubmissionContext context = client.createApplication().getApplicationSubmissionContext();
        context.setApplicationName("sleeper");
        context.setResource(Resource.newInstance(256, 1));
        context.setAMContainerSpec(ContainerLaunchContext.newInstance(
            Collections.emptyMap(), Collections.emptyMap(), Collections.singletonList(object), null, null, null));
        if (verb.endsWith("retries")) {
          retryOnFailure(context.getAMContainerSpec());
        }
        return submit(client, context);
      default:
        throw new IllegalArgumentException(verb);
    }
  }

  private static Object submit(YarnClient client, ApplicationSubmissionContext context) throws Exception {
    try {
      return client.submitApplication(context);
    } catch (YarnException error) {
      // The client polls for acceptance, and objects if a short container has already run and ended by then.
      if (client.getApplicationReport(context.getApplicationId()).getCurrentApplicationAttemptId() == null) {
        throw error;
      }
      return context.getApplicationId();
    }
  }

  /** By reflection, because Hadoop 2.6 has no such classes and this must compile against it. */
  private static void retryOnFailure(ContainerLaunchContext launch) throws Exception {
    Class<?> policy = Class.forName("org.apache.hadoop.yarn.api.records.ContainerRetryPolicy");
    Class<?> retries = Class.forName("org.apache.hadoop.yarn.api.records.ContainerRetryContext");
    Object once = retries.getMethod("newInstance", policy, Set.class, int.class, int.class)
        .invoke(null, policy.getField("RETRY_ON_ALL_ERRORS").get(null), null, 1, 0);
    ContainerLaunchContext.class.getMethod("setContainerRetryContext", retries).invoke(launch, once);
  }
}
