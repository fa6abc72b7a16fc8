import java.sql.DriverManager;

/** Prints whether a connection to the database at a JDBC URL has TLS. */
class Query {
    public static void main(String[] arguments) throws Exception {
        try (var connection = DriverManager.getConnection(arguments[0])) {
            var rows = connection.createStatement().executeQuery("select ssl from pg_stat_ssl where pid = pg_backend_pid()");
            rows.next();
            System.out.println(rows.getString(1));
        }
    }
}
