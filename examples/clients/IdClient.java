import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Takes IDs from {@code rimeid serve}, and moves to another instance when one fails. Threads can
 * share one. It needs Java 8 or later, which keeps a connection open once its reply is read.
 */
public final class IdClient {
  private static final int ROUNDS = 5;
  private static final int CONNECT_TIMEOUT_MS = 2_000;
  private static final int READ_TIMEOUT_MS = 15_000;

  private final List<String> urls = new ArrayList<>();
  private final String token;
  private volatile int current;

  /** The token is empty if the service has none. */
  public IdClient(List<String> urls, String token) {
    urls.forEach(url -> this.urls.add(url.trim().replaceAll("/$", "")));
    this.token = token;
  }

  /** The path is "/v1/ids" or "/v1/segments/KEY", and may have parameters. */
  public long[] take(String path, int count) throws IOException, InterruptedException {
    String target = path + (path.contains("?") ? "&" : "?") + "count=" + count;
    int first = current;
    String failure = "";
    for (int tries = 0; tries < ROUNDS * urls.size(); tries++) {
      if (tries > 0 && tries % urls.size() == 0) {
        Thread.sleep(1000);
      }
      int instance = (first + tries) % urls.size();
      try {
        HttpURLConnection call = open(urls.get(instance) + target);
        int status = call.getResponseCode();
        String body = read(status == 200 ? call.getInputStream() : call.getErrorStream());
        // Java takes a reply that was cut short for a whole one, and half an ID is a wrong ID.
        if (status == 200 && body.length() == call.getContentLength()) {
          current = instance;
          return Arrays.stream(body.split("\n")).mapToLong(Long::parseUnsignedLong).toArray();
        }
        failure = status == 200 ? "the reply was cut short" : body;
        if (status != 200 && status < 500) {
          break;
        }
      } catch (IOException error) {
        failure = error.toString();
      }
    }
    throw new IOException("no IDs from " + path + ": " + failure);
  }

  private HttpURLConnection open(String url) throws IOException {
    HttpURLConnection call = (HttpURLConnection) URI.create(url).toURL().openConnection();
    call.setConnectTimeout(CONNECT_TIMEOUT_MS);
    call.setReadTimeout(READ_TIMEOUT_MS);
    call.setRequestProperty("Accept", "text/plain");
    call.setRequestProperty("Authorization", "Bearer " + token);
    return call;
  }

  private static String read(InputStream stream) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (InputStream body = stream) {
      byte[] buffer = new byte[8192];
      for (int length; body != null && (length = body.read(buffer)) >= 0; ) {
        bytes.write(buffer, 0, length);
      }
    }
    return bytes.toString("UTF-8");
  }

  /** Prints three IDs, and a value of the key "orders". */
  public static void main(String[] args) throws IOException, InterruptedException {
    List<String> urls = Arrays.asList(System.getenv("IDS_URL").split(","));
    IdClient client = new IdClient(urls, System.getenv().getOrDefault("IDS_TOKEN", ""));
    for (long id : client.take("/v1/ids", 3)) {
      System.out.print(id + " ");
    }
    System.out.println(client.take("/v1/segments/orders", 1)[0]);
  }
}
