import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;

/** What the programs that use the stock clients have in common. */
final class Kit {
  static final Resource SIZE = Resource.newInstance(1024, 1);
  private static final BufferedReader ANSWERS = new BufferedReader(new InputStreamReader(System.in));

  private Kit() {}

  static <S extends Service> S started(S service, Configuration conf) {
    service.init(conf);
    service.start();
    return service;
  }

  static ContainerRequest request() {
    return new ContainerRequest(SIZE, null, null, Priority.newInstance(0));
  }

  static ContainerLaunchContext launch(Map<String, String> environment, String... command) {
    return ContainerLaunchContext.newInstance(null, environment, List.of(command), null, null, null);
  }

  /** Tells the test something, and waits until that has done its part. */
  static void tell(Object line) throws IOException {
    System.out.println(line);
    if (ANSWERS.readLine() == null) {
      Runtime.getRuntime().halt(1);
    }
  }

  /** Asks until there is an answer. */
  static <T> T await(Callable<T> question) throws Exception {
    for (int tries = 0; tries < 6000; tries++) {
      T answer = question.call();
      if (answer != null) {
        return answer;
      }
      Thread.sleep(20);
    }
    throw new IOException("no answer came");
  }

  /** The exception that a call throws, in one line. */
  static String thrownBy(Callable<?> call) {
    try {
      return "nothing, but " + call.call();
    } catch (Exception thrown) {
      return thrown.getClass().getSimpleName() + ": " + thrown.getMessage().lines().findFirst().orElse("");
    }
  }
}
