/** Spends a second or more in one compiled method. With an argument, it never ends. */
public class Spin {
    static long churn(long value) {
        for (int i = 0; i < 100000; i++) {
            value = value * value + i;
        }
        return value;
    }

    public static void main(String[] arguments) {
        long value = 3;
        System.out.println("ready");
        for (int round = 0; round < 10000 || arguments.length > 0; round++) {
            value = churn(value);
        }
        System.out.println(value);
    }
}
