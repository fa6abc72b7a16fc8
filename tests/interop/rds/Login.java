import java.sql.DriverManager;
import java.sql.SQLException;

/** Logs in at a JDBC URL, has a long query cancelled by its time limit, and prints the answer to a short one. */
class Login {
    public static void main(String[] arguments) throws Exception {
        var user = System.getenv("SSM_TUNNEL_USER");
        var password = System.getenv("SSM_TUNNEL_PASSWORD");
        try (var connection = DriverManager.getConnection(arguments[0], user, password)) {
            var statement = connection.createStatement();
            statement.setQueryTimeout(1);
            try {
                statement.executeQuery(arguments[1]).next();
            } catch (SQLException cancelled) {
                System.err.println(cancelled.getMessage());
            }
            var rows = connection.createStatement().executeQuery("select 6 * 7");
            rows.next();
            System.out.println(rows.getString(1));
        }
    }
}
